"""Which segment drains to which, from columns or from the lines alone, and what was amiss."""
