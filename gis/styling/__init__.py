"""What a scored file can be coloured by, and how: the same for a page, a figure and QGIS."""
