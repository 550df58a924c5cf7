"""Time AR(1) errors beside nlme's gls, and rules beside the same search without them. Count false trends too.

python scripts/benchmark_structure.py [--write] needs Rscript with nlme.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import signal

import gridsel
import peers
from benchmark import PAGE, Work, at_most, cpu_seconds, hardware, rewrite

YEARS = 42
# A change of less than this is within the noise of timing.
SAME_TIME = 1.05


def red_noise(phi: float, cells: int) -> np.ndarray:
    shocks = np.random.default_rng(18).normal(size=(YEARS + 100, cells))
    return signal.lfilter([1], [1, -phi], shocks, axis=0)[100:]


def false_trends() -> Iterator[str]:
    yield f"| Share of 100,000 series of {YEARS} years where BIC takes a false trend | Independent | `ar1` | Target |"
    yield "|---|--:|--:|--:|"
    for phi in (0, 0.3, 0.5, 0.6, 0.8):
        noise = xr.DataArray(red_noise(phi, 100_000), dims=("year", "cell"))
        ordinary, with_ar1 = (
            100 * float(gridsel.select(noise, {"trend": gridsel.Trend()}, "bic", errors=errors).model_bic.mean())
            for errors in ("independent", "ar1")
        )
        yield f"| φ = {phi} | {ordinary:.1f}% | {with_ar1:.1f}% | {at_most(with_ar1, 10) if phi <= 0.6 else ''} |"


def beside_gls() -> Iterator[str]:
    yield f"| `errors: ar1`, {YEARS} years | µs a cell | A loop over `gls` | Ratio | Target |"
    yield "|---|--:|--:|--:|--:|"
    for count, gaps, cells, peer_cells in ((4, 0, 50_000, 200), (4, 0.05, 20_000, 0), (10, 0, 2000, 0)):
        work = Work(YEARS, count, cells, gaps=gaps)
        predictand, predictors = work.labelled()
        predictand += red_noise(0.6, cells)
        select = partial(gridsel.select, predictand, predictors, "bic", errors="ar1")
        cost = 1e6 * cpu_seconds(select) / cells
        of_peer = "| | |"
        if peer_cells:
            masks, seconds = peers.r_select("nlme", work.arrays()[0], predictand.values[:, :peer_cells], ("bic",))
            np.testing.assert_array_equal(select().model_bic[:peer_cells], masks[0])
            peer_cost = 1e6 * seconds / peer_cells
            of_peer = f"{peer_cost:,.0f} | {peer_cost / cost:,.0f} | 100 |"
        yield f"| K={count}{', 5% gaps' if gaps else ''} | {cost:,.1f} | {of_peer}"


def with_rules() -> Iterator[str]:
    yield "| Time with rules, over that without | One pair apart | One requirement | K/4 of each | Target |"
    yield "|---|--:|--:|--:|--:|"
    cases: list[tuple[str, Work, Callable[..., Any]]] = [
        ("K=4", Work(60, 4, 400_000), partial(gridsel.select, methods="bic")),
        ("K=10", Work(60, 10, 100_000), partial(gridsel.select, methods="bic")),
        ("K=10, leave-one-out", Work(60, 10, 20_000), partial(gridsel.select, methods="loo")),
        ("K=10, `lrt`", Work(60, 10, 20_000), partial(gridsel.select, methods="lrt")),
        ("K=15", Work(70, 15, 50_000), partial(gridsel.select, methods="bic")),
        ("K=20", Work(70, 20, 20_000), partial(gridsel.select, methods="bic")),
        ("K=20, AIC", Work(70, 20, 10_000), partial(gridsel.select, methods="aic")),
        ("K=20, R² 0.9-0.99", Work(70, 20, 20_000, r2=(0.9, 0.99)), partial(gridsel.select, methods="bic")),
        ("K=30", Work(70, 30, 4000), partial(gridsel.select, methods="bic")),
        ("K=10, pooled forecast", Work(60, 10, 20_000), partial(gridsel.forecast, year=2009)),
    ]
    for name, work, function in cases:
        job = partial(function, *work.labelled())
        fours = [[f"x{first + place}" for place in range(4)] for first in range(0, work.count - 3, 4)]
        apart = [four[:2] for four in fours]
        requires = {four[3]: [four[2]] for four in fours}
        rules: list[dict[str, Any]] = [
            {},
            {"apart": apart[:1]},
            {"requires": {"x3": ["x2"]}},
            {"apart": apart, "requires": requires},
        ]
        # The turns alternate, so that a slow spell of the machine falls on all alike.
        turns = [[cpu_seconds(partial(job, **keywords), turns=1) for keywords in rules] for _ in range(6)]
        without, *ruled = np.min(turns, axis=0)
        ratios = np.array(ruled) / without
        verdict = "at most 1" if ratios.max() <= SAME_TIME else "at most 1, **missed**"
        yield f"| {name} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} | {verdict} |"


def main() -> None:
    lines = [f"Measured by `python scripts/benchmark_structure.py --write` on: {hardware()}."]
    for table in (false_trends, beside_gls, with_rules):
        lines.append("")
        for line in table():
            print(line, flush=True)
            lines.append(line)
    if "--write" in sys.argv:
        rewrite(PAGE, "structure", lines)


if __name__ == "__main__":
    main()
