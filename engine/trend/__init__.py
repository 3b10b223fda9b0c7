"""A species' change over the years, apart from changes in where and how it was sought."""
