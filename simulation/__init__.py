"""The simulated river and species that the demo uses."""
