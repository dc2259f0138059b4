"""The numeric core. It knows arrays, and nothing of tables, plots or files.

The plumbing that every layer needs is offered here. Each numerical idea has a module of its own.
"""

from .checks import (
    InputError,
    check_choice,
    check_count,
    check_flag,
    check_limit,
    check_number,
    check_weights,
    generator,
    refuse_options,
)
from .diagnostics import Diagnostic, Verdict, note, verdict_of
from .estimators import fitted_rows, with_options
from .floats import TINIEST, TINY
from .parallel import blocks, in_threads, threads
from .types import Array, Seed, Tunable
