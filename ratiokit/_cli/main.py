"""The entry point: it runs a command, and turns bad input into one line and exit status 2."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Group, Parameter

from .._core.checks import RatioWarning
from .adapt import adapt
from .canonical import canonical
from .cause import cause
from .changes import changes
from .classify import classify
from .cluster import cluster
from .compare import compare
from .density import density
from .independence import independence
from .match import match
from .outliers import outliers
from .rank import rank
from .reduce import reduce
from .score import score
from .separate import separate
from .weights import weights

_FAMILIES: dict[str, list[Callable[..., int | None]]] = {
    "Correct for a biased sample": [weights, score, adapt],
    "Find what changed": [compare, outliers, changes],
    "Measure dependence": [independence, rank, reduce],
    "Predict with probabilities": [density, classify],
    "Find structure": [cluster, separate, match, canonical, cause],
}

app = App(
    name="ratiokit",
    help="Direct density-ratio estimation on CSV, TSV and Parquet files.\n\nCOMMAND --help lists a command's flags.",
    version=lambda: version("ratiokit"),
    default_parameter=Parameter(negative=()),
)
for title, commands in _FAMILIES.items():
    family = Group.create_ordered(title)
    for position, command in enumerate(commands):
        app.command(command, group=family, sort_key=position)
app["--help"].group = app["--version"].group = Group.create_ordered("About")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack a letter of a name
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", RatioWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            run, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            status = run(*bound.args, **bound.kwargs)
            sys.stdout.flush()
            return status or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # as the shell reports it; 0 would hide a failed gate
    except (CycloptsError, ValueError, TypeError, OSError) as error:
        _say("error", error)
        return 2
    except KeyboardInterrupt:
        return 130


def _say(level: str, message: object) -> None:
    print(f"ratiokit: {level}: {' '.join(str(message).split())}", file=sys.stderr)
