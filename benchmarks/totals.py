"""How often the 90% bounds on totals hold a simulated species' truth, and what they cost."""
