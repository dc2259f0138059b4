"""A progress bar over the stages of long work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from ratiokit._core import check_flag
from ratiokit._core.progress import listener, report


@contextmanager
def stages(show: bool, total: int | None = None) -> Iterator[Callable[[str], object]]:
    """Yield a function to call with each stage's name as it begins. The bar is on standard error.

    It also shows what the core reports within a stage, and the stages of any task within this one. Without a `total`
    it shows only those, and the time that has passed.
    """
    if not check_flag("progress", show) or listener.get():
        yield report
        return
    from rich.console import Console  # a slow import
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task, done = bar.add_task("Working", total=total), count()
        token = listener.set(lambda doing: bar.update(task, description=doing, refresh=True))
        try:
            yield lambda name: bar.update(task, description=name, completed=next(done), refresh=True)
        finally:
            listener.reset(token)
