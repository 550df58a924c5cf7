"""One driver for forecasts and hindcasts, and a file for each forecast method."""
