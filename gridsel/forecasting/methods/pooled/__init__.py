"""The default forecast method: one Bayesian ridge regression for each spatial scale of the map.

`bands` splits the map by scale, and `terms` turns each predictor into columns with a prior. `ridge` learns how much
each matters in a band, and `local` does that for predictors that differ from cell to cell. `pool` learns all this from
the whole map, and `method` forecasts from it. docs/pooled.md has the equations and their sources.
"""
