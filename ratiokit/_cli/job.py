"""What every command does around its task function: read files, find columns, and deliver the result."""

import json
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from fnmatch import fnmatch
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import pandas as pd

from ratiokit._core import Array, InputError, threads
from ratiokit._display import Result, View
from ratiokit._display.progress import stages
from ratiokit._display.result import plain
from ratiokit._files.destinations import check_destinations, written
from ratiokit._files.hints import PER_FILE
from ratiokit._files.reading import File, read_all
from ratiokit._files.spelling import names, spelled
from ratiokit._files.writing import write
from ratiokit._tables import Table
from ratiokit._tables.outcome import complete, labels
from ratiokit._tables.sampling import PARTS, read_listed
from ratiokit._tables.screening import is_constant
from ratiokit._tables.spelling import fold
from ratiokit._tables.text import is_text
from .options import Fitting, Outputs, Reading, Reports, Sampling
from .summary import described
from .width import Width

_OUTCOMES = ("--response", "--prediction")
# Flags whose columns are used wherever they are found.
_IN_EVERY_FILE = *_OUTCOMES, "--weight", "--count", "--groups", "--strata"
_PARTS = {"replicate_weights": "replicates"}  # of a `Sample`, where the flag has another name


class Job:
    """One run of a command. It notes the columns that are asked for, so that the summary can describe them.

    Only a column that is asked for can stop the run, so a command must ask for each that it uses.
    `files` are those of `paths`. `applied` is that of --apply, or else the first. `as_written` names, by a
    file's position, columns that are text whatever they look like. `width` is the task's limit, if it has one.
    `n_jobs` threads read and write, which pays only for long files.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        reading: Reading,
        outputs: Reports,
        apply: Path | None = None,
        *,
        width: Width | None = None,
        in_parts: bool = False,
        apart: bool = False,
        as_written: Mapping[int, tuple[str, ...]] | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self._outputs, self._output = outputs, outputs.output if isinstance(outputs, Outputs) else None
        every = [*paths, apply] if apply else paths
        check_destinations(self._output, outputs.report, every)
        self._n_files, self._n_jobs = len(every), n_jobs
        with stages(in_parts and sys.stderr.isatty(), 1) as begin, self._advising(), threads(n_jobs):
            begin("Reading the files")
            hints = reading.hints(len(every))
            for at, text in (as_written or {}).items():
                hints[at] = hints[at]._replace(categories=text)
            check = (lambda sources: width.check(sources[: len(paths)])) if width else None
            self._read = read_all(every, hints, in_parts=in_parts, apart=apart, check=check)
        self.files, self.applied = self._read[: len(paths)], self._read[-1 if apply else 0]
        self._chosen: dict[str, Table] = {}
        self._inputs: dict[Hashable, str] = {}
        self._written, self._added = self.files[0], list[str]()

    def columns(self, flag: str, typed: Iterable[str], file: int = 0) -> Table:
        """The columns that a flag names, as a table of their own."""
        return self._choose(flag, names(typed, list(self.files[file].table.columns)), file)

    def name(self, flag: str, typed: str, file: int = 0) -> str:
        """The one column that a flag names, as the file spells it."""
        (name,) = spelled([typed], self.files[file].table.columns)
        self._choose(flag, [name], file)
        return name

    def classes(self, typed: str, otherwise: str = "") -> pd.Series:
        """The first file's --response, as labels. `otherwise` is further advice for one that is a measurement."""
        name = self.name("--response", typed)
        column = complete(self.files[0].table, name, "response")
        if column.kind == "number" and (column.values % 1).any():
            advice = f"If they are codes, add --categories.{otherwise}"
            raise InputError(f"--response {name} holds fractions, and must hold classes. {advice}")
        return pd.Series(labels(column), name=name)

    def _choose(self, flag: str, wanted: list[str], file: int) -> Table:
        table = self.files[file].table
        self._chosen[flag] = replace(table, columns={name: table.column(name, flag) for name in wanted})
        self.use(wanted, self.files if flag in _IN_EVERY_FILE else [self.files[file]])
        return self._chosen[flag]

    def use(self, used: Collection[Hashable], files: Sequence[File] = (), advice: str = "") -> None:
        """Refuse, or warn of, what is amiss in these columns, in some files or else in all."""
        with self._advising():
            for file in files or self._read:
                file.parser.accept(used, advice)

    @contextmanager
    def _advising(self) -> Iterator[None]:
        """Add to a refusal that its flag may be needed for one file alone."""
        try:
            yield
        except InputError as error:
            if self._n_files > 1 and error.option in PER_FILE:
                error.args = (f"{error} Where the files differ, give {error.option}= once for each.",)
            raise

    def sampled(self, tables: Sequence[Table], sampling: Sampling) -> list[Table]:
        """The tables of the first files, each under those of the flags whose columns it has."""
        parts: list[dict[str, Any]] = [{} for _ in tables]
        files, flags = self.files[: len(tables)], asdict(sampling)
        known, scale = [name for file in files for name in file.table.columns], flags.pop("replicate_scale")
        for option, typed in flags.items():
            if not typed:
                continue
            flag, part = f"--{option.replace('_', '-')}", _PARTS.get(option, option)
            wanted = names(typed if isinstance(typed, tuple) else [typed], known)
            if part == "replicates":
                matches = (
                    [str(name) for name in known if fnmatch(fold(name), fold(each))] or [each] for each in wanted
                )
                wanted = [name for name in dict.fromkeys(chain(*matches)) if fold(name) != fold(sampling.weight or "")]
            if not isinstance(typed, tuple) and len(wanted) > 1:
                raise InputError(f"{flag} takes one column, not {typed!r}.")
            holders = [at for at, file in enumerate(files) if not file.table.columns.keys().isdisjoint(wanted)]
            for at in holders or [0]:  # with none, the first says what it lacks
                self._choose(flag, wanted, at)
                parts[at][part] = flag, wanted if isinstance(typed, tuple) else wanted[0]
        for own in [each for each in parts if "replicates" in each] or parts:
            own["replicate_scale"] = "--replicate-scale", scale
        return [read_listed(table, table.role, takes=PARTS, **own) for table, own in zip(tables, parts, strict=True)]

    def sides(self, x: Iterable[str], y: Iterable[str], sampling: Sampling = Sampling()) -> tuple[Table, Table]:
        first, second = self.columns("--x", x), self.columns("--y", y)
        if shared := [name for name in first.columns if name in second.columns]:
            raise InputError(f"--x and --y both name {shared[0]!r}. A column always depends on itself.")
        return replace(first, design=self.sampled([self.files[0].table], sampling)[0].design), second

    def inputs(self, fitting: Fitting, *, shared: bool = True) -> tuple[list[Table], dict[str, Any]]:
        """The tables without any response or prediction named so far, and a task function's arguments.

        With `shared`, the task uses only the columns that every table has.
        """
        tables = [file.table for file in self.files]
        known = [name for table in tables for name in table.columns]
        wanted, unwanted = names(fitting.columns, known), names(fitting.exclude, known)
        outcomes = [table for flag, table in self._chosen.items() if flag in _OUTCOMES]
        held = [name for table in outcomes for name in table.columns]
        if both := [name for name in wanted if name in held]:
            raise InputError(f"--columns names {both[0]!r}, but a response or a prediction is never an input.")
        tables = [
            replace(table, columns={name: column for name, column in table.columns.items() if name not in held})
            for table in tables
        ]
        self._inputs = {
            name: "text" if is_text(column) else column.kind
            for table in tables
            for name, column in table.columns.items()
            if (not wanted or name in wanted) and name not in unwanted
        }
        used = [name for name in self._inputs if self._is_used(name, shared)]
        self.use(used, advice=" To leave the column out, pass exclude=.")
        exclude = [name for name in unwanted if name not in held]
        return tables, fitting.arguments | {"columns": wanted or None, "exclude": exclude}

    def _is_used(self, name: Hashable, shared: bool) -> bool:
        """Tasks leave out what some table lacks, and a column of one text throughout, such as a download's date."""
        columns = [file.table.columns[name] for file in self.files if name in file.table.columns]
        if shared and len(columns) < len(self.files):
            return False
        is_repeated = any(name in file.parser.repeated for file in self.files)
        return is_repeated or any(column.kind != "category" for column in columns) or not is_constant(columns)

    def add_columns(self, file: File, added: Iterable[str], flag: str) -> None:
        """Say that --output gets this file's rows with further columns, which `flag` renames."""
        self._written, self._added = file, list(added)
        taken = set(map(fold, file.sheet.header.values()))
        for name in self._added:
            if not name.strip():
                raise InputError(f"{flag} must not be empty.")
            if self._output and fold(name) in taken:
                raise InputError(f"{file.sheet.path} already has a column {name!r}. Pass another {flag}.")

    def deliver(
        self,
        found: Result | None,
        rows: Iterable[Array] | pd.DataFrame = (),
        *,
        view: View | None = None,
        facts: Mapping[str, str] | None = None,
        keys: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the output and the report, and then print the summary or JSON.

        `rows` are the values of the first of the added columns, or a table that stands alone. `facts` lead
        the summary's, and `keys` follow the result's own in JSON. Without a result there must be a `view`.
        """
        view = found._noted(view or found._view()) if found else cast(View, view)
        view = replace(view, facts={**(facts or {}), **view.facts})
        used = {name: kind for name, kind in self._inputs.items() if name in getattr(found, "columns", self._inputs)}
        view = described(view, self._read, self._chosen, used)
        writers: dict[Path, Callable[[Path], object]] = {}
        if self._output:
            is_alone = isinstance(rows, pd.DataFrame)
            added = dict(rows.items() if isinstance(rows, pd.DataFrame) else zip(self._added, rows, strict=False))
            writers[self._output] = partial(write, file=self._written, added=added, beside_rows=not is_alone)
        if self._outputs.report:
            from ratiokit._display.html import page  # a slow import

            writers[self._outputs.report] = lambda path: path.write_text(page(view), encoding="utf-8")
        if self._outputs.json:
            text = json.dumps((found.to_dict() if found else {}) | plain(keys or {}), allow_nan=False)
        else:
            text = "\n".join([view.text(), *[""] * bool(writers), *(f"Wrote {path}" for path in writers)])
        with ExitStack() as files:
            with stages(bool(writers) and sys.stderr.isatty(), 1) as begin, threads(self._n_jobs):
                begin("Writing")
                files.enter_context(written(writers))
            try:
                print(text, flush=True)
            except BrokenPipeError:  # its reader has seen enough, and the files stand
                files.close()
                raise
