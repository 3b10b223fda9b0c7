"""The one reading of a table: from named columns to the numbers that models see."""
