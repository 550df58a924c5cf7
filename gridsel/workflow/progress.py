"""What the terminal shows while work goes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from dask.callbacks import Callback
from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_console = Console(stderr=True, markup=False, highlight=False)


class _CompileNotice(event.Listener):
    """Says once that Numba has begun to compile."""

    has_spoken = False

    def on_start(self, _: Any) -> None:
        if not self.has_spoken:
            self.has_spoken = True
            _console.print(
                "Compiling kernels for this machine. They are cached, so later runs skip this.", soft_wrap=True
            )

    def on_end(self, _: Any) -> None:
        pass


_notice = _CompileNotice()


@contextmanager
def stage(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar while the block runs. It follows dask's tasks, or calls of the yielded function of (done, total)."""
    columns = TextColumn("{task.description:<28}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_console) as progress:
        task = progress.add_task(title, total=None)

        def advance(done: int, total: int) -> None:
            # A stage may run several graphs, so only its end may fill the bar and stop the clock.
            progress.update(task, completed=done, total=total + 1)

        def after_task(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
            done = len(state["finished"])
            remaining = len(state["ready"]) + len(state["waiting"]) + len(state["running"])
            advance(done, done + remaining)

        with Callback(posttask=after_task), event.install_listener("numba:compile", _notice):
            yield advance
        progress.update(task, completed=1, total=1)
