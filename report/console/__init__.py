"""The console: a registry's maps, models and jobs in a browser, served beside the tiles."""
