"""Which of a map's many tests to believe."""

import numpy as np


def discoveries(p: np.ndarray, fdr: float) -> np.ndarray:
    """Where a p-value is significant by Benjamini and Hochberg's rule, at a false discovery rate. NaN is no test."""
    # SciPy's false_discovery_control gives the same, but importing scipy.stats takes 0.4 s, a fifth of a small run.
    ordered = np.sort(p[np.isfinite(p)])
    limits = fdr * np.arange(1, len(ordered) + 1) / len(ordered)
    passing = ordered[ordered <= limits]
    if not len(passing):
        return np.zeros(p.shape, bool)
    return p <= passing.max()
