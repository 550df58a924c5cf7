"""Choosing models, and saying how sure the choice is."""
