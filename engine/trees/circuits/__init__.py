"""Scoring trees as logic on bits, for 1,024 rows at once.

A mask has a bit for each row. `conditions` makes one for each cut, `circuit` combines masks into
a byte a row and looks that up in a table, and `sums` and `contributions` wire trees as circuits.
`planes` looks up faster where the processor allows.
"""
