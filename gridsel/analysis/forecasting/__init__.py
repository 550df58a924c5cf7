"""The forecast procedure, its hindcasts and their scores."""
