"""Seasons, grids, pairing, folds and learnt predictors."""
