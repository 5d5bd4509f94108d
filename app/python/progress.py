"""A search's progress bar: in a terminal or a notebook, and nowhere else."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module

from scorewell.client.arguments import Progress


def progress_bar() -> AbstractContextManager[Progress]:
    """Gives the function to call with the finished and the total number of fits. The bar goes when it ends."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return _in_notebook() if hasattr(shell, "kernel") else _in_terminal()


@contextmanager
def _in_terminal() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, force_jupyter=False)
    if not console.is_terminal:
        yield lambda done, total: None
        return
    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    # Redirecting would replace the caller's own sys.stdout.
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bars:
        bar = bars.add_task("Fitting")
        yield lambda done, total: bars.update(bar, completed=done, total=total)


@contextmanager
def _in_notebook() -> Iterator[Progress]:
    """Plain HTML, which needs no widgets."""
    display = import_module("IPython.display")
    output = display.display({"text/plain": "Fitting"}, raw=True, display_id=True)

    def show(done: int, total: int) -> None:
        text = f"{done:,} of {total:,} fits"
        html = f'<progress value="{done}" max="{total}" style="width: 20em"></progress> {text}'
        output.update({"text/html": html, "text/plain": text}, raw=True)

    try:
        yield show
    finally:
        output.update({"text/html": "", "text/plain": ""}, raw=True)
