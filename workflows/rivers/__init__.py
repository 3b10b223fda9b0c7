"""The jobs on river lines, `network` and `snap`, and the record that later jobs read."""
