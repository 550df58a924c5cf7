"""Which of a map's many tests to believe."""

import numpy as np


def discoveries(p: np.ndarray, fdr: float) -> np.ndarray:
    """Where a p-value is significant by Benjamini and Hochberg's rule, at a false discovery rate. NaN is no test."""
    ordered = np.sort(p[np.isfinite(p)])
    limits = fdr * np.arange(1, len(ordered) + 1) / len(ordered)
    return p <= ordered[ordered <= limits].max(initial=-1)
