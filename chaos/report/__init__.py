"""One HTML file that works offline, drawn from a saved result."""
