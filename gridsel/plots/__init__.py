"""The figures. Each is drawn by a function that takes a result Dataset and returns a Matplotlib Figure."""
