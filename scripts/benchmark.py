"""Time gridsel beside its peers, after checking that they give the same answers.

python scripts/benchmark.py [WORD ...] runs the cases whose names hold any of the words.
With --write, it runs them all and rewrites the table in docs/performance.md.
"""

import argparse
import platform
import re
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

import gridsel
import peers

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
FIVE = ("ftest", "cp", "aic", "aicc", "bic")
TIPPETT = (*FIVE, "ftest_bonferroni", "split_forward", "split_backward", "loo")


@dataclass(frozen=True)
class Work:
    """Predictors correlate at `rho`. Each cell has up to three true effects, and an R-squared within `r2`."""

    years: int
    count: int
    cells: int
    methods: tuple[str, ...] = ("bic",)
    rho: float = 0.3
    r2: tuple[float, float] = (0.0, 0.4)
    gaps: float = 0.0
    local: bool = False
    threads: int = 1
    family: str = "gaussian"

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        rng, n, cells = np.random.default_rng(2010), self.years, self.cells
        x = np.sqrt(self.rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - self.rho) * rng.normal(size=(n, self.count))
        slopes, effects = np.zeros((self.count, cells)), rng.integers(0, 4, cells)
        for effect in range(3):
            slopes[rng.integers(self.count, size=cells), np.arange(cells)] += rng.normal(size=cells) * (
                effect < effects
            )
        signal, r2 = x @ slopes, rng.uniform(*self.r2, cells)
        y = signal * (np.sqrt(r2 / (1 - r2)) / np.maximum(signal.std(axis=0), 1e-9)) + rng.normal(size=(n, cells))
        if self.family == "poisson":
            y = rng.poisson(np.exp(2 + 0.3 * y)).astype(float)
        y[rng.random(y.shape) < self.gaps] = np.nan
        return x, y

    def labelled(self) -> tuple[xr.DataArray, dict[str, xr.DataArray]]:
        x, y = self.arrays()
        predictand = xr.DataArray(y, {"year": 1950 + np.arange(self.years)}, ("year", "cell"))
        predictors = {f"x{j}": predictand[:, 0].copy(data=column) for j, column in enumerate(x.T)}
        if self.local:
            predictors["x0"] = predictand + 3 * np.random.default_rng(1).normal(size=y.shape)
        return predictand, predictors


# A runner gives its answers (..., cell), and its seconds for one cell.
Timing = tuple[np.ndarray, float]
Runner = Callable[[Work], Timing]


def timed(call: Callable[[], Any], cells: int) -> tuple[Any, float]:
    """The best of several turns, of which the first warms up."""
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 8 and sum(seconds) < 6):
        start = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - start)
    return answer, min(seconds) / cells


def cpu_seconds(call: Callable[[], Any], turns: int = 3) -> float:
    """The least of some turns, on one core."""
    seconds = []
    with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
        for _ in range(turns):
            start = time.process_time()
            call()
            seconds.append(time.process_time() - start)
    return min(seconds)


def at_most(measured: float, target: float) -> str:
    return f"at most {target:g}" + ("" if measured <= target else ", **missed**")


def select(work: Work) -> Timing:
    data = work.labelled()

    def call() -> Any:
        return gridsel.select(*data, work.methods, family=work.family)

    with dask.config.set(scheduler="threads", num_workers=work.threads):
        maps, seconds = timed(call, work.cells)
    return np.stack([maps[f"model_{name}"] for name in work.methods]), seconds  # type: ignore[call-overload]


def hindcast(work: Work) -> Timing:
    data = work.labelled()
    with dask.config.set(scheduler="synchronous"):
        past, seconds = timed(lambda: gridsel.hindcast(*data, work.methods[0], leave_out=1), work.cells)
    return past.to_dataarray().values, seconds


def forecast(work: Work) -> Timing:
    data = replace(work, years=work.years + 1).labelled()
    with dask.config.set(scheduler="synchronous"):
        return timed(lambda: gridsel.forecast(*data, 1950 + work.years)["mean"].values, work.cells)


def on_first(cells: int | None, peer: Callable[..., Any], work: Work) -> Timing:
    """Time a peer on the first cells only, as a slow one needs, or on all of them if `cells` is None."""
    x, y = work.arrays()
    y = np.ascontiguousarray(y[:, :cells])
    # R times itself, so that starting it and passing it the data do not count.
    if isinstance(peer, partial) and peer.func is peers.r_select:
        masks, seconds = peer(x, y, work.methods)
        return masks, seconds / y.shape[1]
    return timed(lambda: peer(x, y, work.methods), y.shape[1])


@dataclass(frozen=True)
class Case:
    name: str
    work: Work
    peer: str
    run_peer: Runner
    target: float | None = None  # the least ratio of the peer's time to gridsel's
    same_answers: bool = True
    run: Runner = select


def cases() -> Iterator[Case]:
    def numpy(cells: int | None = None) -> tuple[str, Runner]:
        return "NumPy", partial(on_first, cells, peers.numpy_select)

    def r(package: str, cells: int) -> tuple[str, Runner]:
        return f"{package} (R)", partial(on_first, cells, partial(peers.r_select, package))

    def itself(label: str, **changes: Any) -> tuple[str, Runner]:
        return f"gridsel, {label}", lambda work: select(replace(work, **changes))

    two, ten, fifteen, twenty = (
        Work(42, 2, 10**6, TIPPETT),
        Work(60, 10, 10**5),
        Work(70, 15, 10**5),
        Work(70, 20, 20_000),
    )
    loo = replace(ten, methods=("loo",), cells=20_000)
    statsmodels = "statsmodels loop", partial(on_first, 200, peers.statsmodels_select)
    yield Case("n=42, K=2, nine methods", two, *numpy(), 5)
    yield Case("n=42, K=2, BIC", replace(two, methods=("bic",)), *statsmodels)
    yield Case("n=42, K=2, BIC", replace(two, methods=("bic",)), *r("MuMIn", 100))
    yield Case("n=60, K=10, BIC", ten, *r("leaps", 20_000), 13)
    yield Case("n=60, K=10, BIC", ten, *numpy(10_000))
    yield Case("n=70, K=15, BIC", fifteen, *r("leaps", 5000), 15)
    yield Case("n=70, K=20, BIC", twenty, *r("leaps", 1000), 32)
    yield Case("n=70, K=20, five criteria", replace(twenty, methods=FIVE), *r("leaps", 1000), 8)
    yield Case(
        "n=70, K=20, five criteria, correlation 0.95", replace(twenty, methods=FIVE, rho=0.95), *r("leaps", 1000)
    )
    yield Case(
        "n=70, K=20, five criteria, R² 0.9-0.99", replace(twenty, methods=FIVE, r2=(0.9, 0.99)), *r("leaps", 1000)
    )
    yield Case("n=70, K=30, five criteria", Work(70, 30, 2000, FIVE), *r("leaps", 10))
    yield Case("n=60, K=10, LOO", loo, *numpy(10_000), 10)
    for name, work in {"K=2, nine methods": two, "K=10, BIC": ten, "K=10, LOO": loo}.items():
        yield Case(f"{name}, 5% gaps", replace(work, gaps=0.05), *itself("no gaps", gaps=0), 1 / 4, False)
    for name, work in {"BIC": ten, "nine methods": replace(loo, methods=TIPPETT)}.items():
        yield Case(
            f"K=10, {name}, one local predictor",
            replace(work, local=True),
            *itself("all shared", local=False),
            1 / 4,
            False,
        )
    yield Case(
        "K=15, BIC, two threads", replace(fifteen, threads=2, cells=400_000), *itself("one thread", threads=1), 1.8
    )
    yield Case(
        "K=10, BIC, a million cells",
        replace(ten, cells=10**6),
        *itself("a tenth of the cells", cells=10**5),
        1 / 1.1,
        False,
    )
    counts = Work(42, 4, 10_000, ("aic",), family="poisson")
    yield Case(
        "n=42, K=4, Poisson, AIC", counts, "statsmodels loop", partial(on_first, 100, peers.statsmodels_poisson), 100
    )
    refit = partial(on_first, None, peers.numpy_hindcast)
    yield Case("n=42, K=2, hindcast by AICc", Work(42, 2, 50_000, ("aicc",)), "NumPy", refit, 5, run=hindcast)
    yield Case("n=60, K=10, hindcast by AICc", Work(60, 10, 10_000, ("aicc",)), "NumPy", refit, 40, run=hindcast)
    selecting = "NumPy, selecting by BIC", numpy()[1]
    yield Case("n=60, K=10, pooled forecast", replace(ten, cells=20_000), *selecting, 1, False, forecast)
    single = "gridsel, one pooled forecast", forecast
    yield Case("n=60, K=10, pooled hindcast", Work(60, 10, 2000, ("pooled",)), *single, None, False, hindcast)


def row(case: Case) -> str:
    """Run a case, check its answers, and return its line of the table."""
    answers, seconds = case.run(case.work)
    peer_answers, peer_seconds = case.run_peer(case.work)
    if case.same_answers:
        peer_cells = peer_answers.shape[-1]
        np.testing.assert_allclose(answers[..., :peer_cells], peer_answers, rtol=0, atol=1e-7, err_msg=case.name)
    ratio = peer_seconds / seconds
    if case.target is None:
        target = ""
    elif ratio >= case.target:
        target = f"{case.target:.3g}"
    else:
        target = f"{case.target:.3g}, **missed**"
    microseconds = _three_digits(1e6 * seconds)
    peer_microseconds = _three_digits(1e6 * peer_seconds)
    return f"| {case.name} | {microseconds} | {case.peer} | {peer_microseconds} | {_three_digits(ratio)} | {target} |"


def _three_digits(value: float) -> str:
    """Round to three significant digits, and write 12,300 where the format "g" would write 1.23e+04."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.10g}"


def _processor() -> str:
    try:
        cpu_info = Path("/proc/cpuinfo").read_text()
    except OSError:
        return platform.processor()
    model = re.search(r"model name\s*: (.*)", cpu_info)
    if model is None:
        return platform.processor()
    if "avx512f" in cpu_info:
        return f"{model.group(1)} with AVX-512"
    return model.group(1)


def hardware() -> str:
    """Describe this machine, for the line above a table."""
    return f"{_processor()}, {platform.system()}, Python {platform.python_version()}, NumPy {np.__version__}"


def rewrite(page: Path, marker: str, lines: list[str]) -> None:
    """Replace what stands between a page's two comments of this name."""
    comment = f"<!-- {marker} -->"
    before, _, after = page.read_text(encoding="utf-8").split(comment)
    between = "\n".join([comment, *lines, "", comment])
    page.write_text(before + between + after, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.write and not shutil.which("Rscript"):
        parser.error("--write needs Rscript, or the table would lose its rows for R.")
    runs_every_case = options.write or not options.words

    lines = ["| Case | gridsel, µs a cell | Peer | Peer, µs a cell | Ratio | Target |", "|---|--:|---|--:|--:|--:|"]
    print(*lines, sep="\n")
    for case in cases():
        if case.peer.endswith("(R)") and not shutil.which("Rscript"):
            print(f"Skipped, as R is not installed: {case.name}")
        elif runs_every_case or any(word in case.name for word in options.words):
            with threadpool_limits(1):
                line = row(case)
            print(line, flush=True)
            lines.append(line)
    if options.write:
        rewrite(PAGE, "benchmark", [f"Measured by `python scripts/benchmark.py --write` on: {hardware()}.", "", *lines])


if __name__ == "__main__":
    main()
