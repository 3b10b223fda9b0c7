"""Survey records, joined to their network, as a table to fit or to test on."""
