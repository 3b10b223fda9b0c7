"""Which segment drains to which, from columns or from the lines alone, and what was amiss.

First every way that water could go is found. Then loops are opened and main paths are picked.
"""
