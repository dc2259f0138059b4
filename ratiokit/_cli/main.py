"""The entry point: it runs a command, and turns however that ends into a message and an exit status."""

import inspect
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from importlib.metadata import version

from cyclopts import App, Group, Parameter

import ratiokit
from .exits import BAD_INPUT, CLOSED_PIPE, FAULT, SIGNALLED, is_refusal, noting_signals, report_fault

# Each command, which is imported only when it is run, and the question that it answers.
_FAMILIES = {
    "Weight a survey": {
        "weights": "Which weights make a biased table speak for a target?",
        "estimate": "What are a population's means, totals and regressions, from a survey with weights?",
    },
    "Compare two groups": {
        "compare": "Do two tables differ, by how much, and in which columns?",
        "effect": "What did a treatment do to an outcome, among otherwise similar rows?",
        "dose": "What would an outcome be, had every row got each dose of a treatment?",
        "explain": "How much of a change in a mean is due to the rows' composition?",
        "outliers": "Which new rows are unlike a reference of ordinary ones?",
        "changes": "At which rows does a series change?",
    },
    "Watch a model": {
        "monitor": "Is today's batch broken, or unusual among a reference's batches?",
        "score": "How well do logged predictions do on a target whose responses are unknown?",
        "shares": "What share of an unlabelled target does each class have?",
        "intervals": "Between which values will each target row's response lie?",
        "adapt": "Which model is best for a target of which only the inputs are known?",
    },
    "Explore a table": {
        "independence": "Do two columns, or two groups of columns, depend on each other?",
        "rank": "On which columns does a response depend most?",
        "reduce": "Which few combinations of columns keep what they say about a response?",
        "density": "What is the whole distribution of a response, given the other columns?",
        "classify": "What is the probability of each class, for new rows?",
        "cluster": "Into which groups do a table's rows fall?",
        "separate": "Which independent signals were mixed into a table's columns?",
        "match": "Which rows of two tables go together, if they share no column?",
        "canonical": "Which combinations of two groups of columns depend on each other?",
        "cause": "Which of two columns causes the other?",
    },
}

app = App(
    name="ratiokit",
    help="Direct density-ratio estimation on CSV, JSON Lines, Parquet, Excel, SPSS, Stata and SAS files.\n\n"
    "COMMAND --help lists a command's flags.",
    version=lambda: version("ratiokit"),
    default_parameter=Parameter(negative=()),
)
for title, commands in _FAMILIES.items():
    family = Group.create_ordered(title)
    for position, (name, question) in enumerate(commands.items()):
        app.command(f"{__package__}.commands.{name}:{name}", name=name, help=question, group=family, sort_key=position)
app["--help"].group = app["--version"].group = Group.create_ordered("About")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack a letter of a name
    words = list(sys.argv[1:] if arguments is None else arguments)
    options: list[str] = []
    signals: list[int] = []
    try:
        with noting_signals(signals), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message, options)
            if any(name in commands for name in words[:1] for commands in _FAMILIES.values()):
                app[words[0]].help = None  # its own help is its docstring, and not the question in the list
                warnings.simplefilter("default", ratiokit.RatioWarning)
            run, bound, _ = app.parse_args(words, exit_on_error=False, print_error=False)
            options += _options(run)
            return run(*bound.args, **bound.kwargs) or 0
    except BaseException as error:  # left to Python, any of these would exit 1, which means drift
        if signals or isinstance(error, KeyboardInterrupt):
            return SIGNALLED + (signals or [signal.SIGINT])[0]
        if isinstance(error, OSError):
            _drop_unwritten_output()
        # The reader, such as `head`, has seen enough. Where that is of the help, rich tries to exit.
        if isinstance(error.__context__ if isinstance(error, SystemExit) else error, BrokenPipeError):
            return CLOSED_PIPE
        status = BAD_INPUT if is_refusal(error) else FAULT
        with suppress(OSError):  # standard error may be full or closed
            if status == BAD_INPUT:
                _say("error", error, options)
            else:
                report_fault(error)
        return status


def _drop_unwritten_output() -> None:
    """Or Python would try it again on leaving, and change the status."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _options(command: Callable[..., object]) -> Iterator[str]:
    """A command's flags, as Python spells them."""
    for name, parameter in inspect.signature(command).parameters.items():
        yield from vars(parameter.default) if is_dataclass(parameter.default) else [name]


def _say(level: str, message: object, options: list[str]) -> None:
    """The library writes an option as max_weight or by=, and here it is called by its flag."""
    text = " ".join(str(message).split())
    for name in options:
        flag = "--" + name.replace("_", "-")
        text = re.sub(rf"(?<![^ (]){name}=(?![ .,])", f"{flag} ", text)  # with a value
        text = re.sub(rf"(?<![^ (]){name}={'?' * ('_' in name)}(?=[ ,]|\.( |$))", flag, text)
    print(f"ratiokit: {level}: {text}", file=sys.stderr)
