"""Models, versions, aliases, datasets and jobs in SQL."""
