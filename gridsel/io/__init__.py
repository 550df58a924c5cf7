"""A path in, a tidy DataArray out; results out."""
