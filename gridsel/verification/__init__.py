"""How good forecasts were, and what noise would have given."""
