"""Charts of how often methods pick each model, and how often they agree."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.selection import has_colours, model_legend
from gridsel.plots.style import CHARACTER, FONT, INK, Page, plain, subject


def _ink_on(colour: str | tuple[float, ...]) -> str:
    return INK if np.dot(to_rgb(colour), (0.3, 0.59, 0.11)) > 0.5 else "white"  # type: ignore[arg-type]


def _note(comparison: xr.Dataset) -> str:
    return f"{subject(comparison)}\nPercent of {int(comparison['n_cells'].max()):,} fitted cells"


def frequency_chart(comparison: xr.Dataset) -> Figure:
    names = list(comparison["predictor"].values)
    legend, methods = model_legend(names), [method_title(name) for name in comparison["method"].values]
    shares = 100 * comparison["frequency" if has_colours(names) else "size_frequency"].fillna(0).values
    shares = np.add.reduceat(shares, np.arange(len(legend)), axis=1)
    height = 0.3 * len(methods) + 0.1
    title = f"How often each method chooses each model{'' if has_colours(names) else ' size'}"
    page = Page(7.2, height + 0.35, title, _note(comparison), legend)
    axes = page.axes(1.95, 0, 5, height)
    for share, left, colour in zip(shares.T, (shares.cumsum(axis=1) - shares).T, legend.values(), strict=True):
        bars = axes.barh(methods, share, 0.75, left, color=colour, edgecolor="white", linewidth=0.5)
        labels = [f"{value:.0f}" if value >= 3.5 else "" for value in share]
        axes.bar_label(bars, labels, label_type="center", size=FONT - 1, color=_ink_on(colour))
    axes.set(xlim=(0, 100), ylim=(len(methods) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    return page.figure


def agreement_matrix(comparison: xr.Dataset) -> Figure:
    methods = [method_title(name) for name in comparison["method"].values]
    return _matrix(
        comparison["agreement"].values,
        methods,
        methods,
        "How often two methods choose the same model",
        _note(comparison),
    )


def inclusion_matrix(comparison: xr.Dataset) -> Figure:
    methods = [method_title(name) for name in comparison["method"].values]
    names = list(comparison["predictor"].values)
    return _matrix(
        comparison["inclusion"].values.T, names, methods, "How often each predictor is selected", _note(comparison)
    )


def _matrix(shares: np.ndarray, rows: Sequence[str], columns: Sequence[str], title: str, note: str) -> Figure:
    rows = [plain(row, 32, 1) for row in rows]
    left, foot = 0.3 + CHARACTER * max(map(len, rows)), 0.3 + 0.6 * CHARACTER * max(map(len, columns))
    width, height = 0.48 * len(columns), (0.36 if len(rows) < 12 else 0.24) * len(rows)
    left = max(left, 1.4, (5.6 - width) / 2)
    page = Page(max(left + width + 0.3, 5.6), height + foot, title, note)
    axes = page.axes(left, 0, width, height)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            axes.text(
                column, row, f"{100 * share:.0f}", ha="center", va="center", size=FONT, color=_ink_on(image.cmap(share))
            )
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    return page.figure
