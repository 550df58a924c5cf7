"""Arrays in, arrays out: no labels, files or messages."""
