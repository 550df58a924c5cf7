"""Small tables, as lines of plain text."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

Rows = Sequence[Sequence[object]]


def tabulate(rows: Rows) -> list[str]:
    """An indented table whose first column is aligned left, and the others right."""
    if not rows:
        return []
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(no_wrap=True)
    for _ in rows[0][1:]:
        table.add_column(justify="right", no_wrap=True)
    for row in rows:
        # As Text, a name with brackets is not taken for markup.
        table.add_row(*(Text(str(cell)) for cell in row))
    # The text may go to a file, so no terminal's width may cut it.
    console = Console(width=100_000)
    return ["".join(segment.text for segment in line) for line in console.render_lines(table, pad=False)]


def tabulate_narrow(rows: Rows) -> list[str]:
    """A table with a header, turned on its side if it would be wider than it is tall."""
    is_wide = len(rows[0]) > max(len(rows), 4)
    return tabulate(list(zip(*rows, strict=True)) if is_wide else rows)
