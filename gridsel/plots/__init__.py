"""A result Dataset in, a Figure out."""
