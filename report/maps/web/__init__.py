"""The map as one page that works offline, drawn by Leaflet."""
