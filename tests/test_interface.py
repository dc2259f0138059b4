"""A program that follows a release's manual keeps working.

`releases/` has the signatures, result fields, flags and JSON keys that each release's reference shows. Names may be
added freely. `python tests/test_interface.py` prints the present ones, from which the next release's file is made.
"""

import ast
import inspect
import re
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import ratiokit as rk
from ratiokit._cli.main import app
from ratiokit._display.result import Result

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.txt"))


def call(name, function):
    """A signature without its annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return re.sub(r" at 0x\w+", "", f"{name}{inspect.Signature(bare)}")


def methods(cls):
    for name, member in inspect.getmembers(cls, lambda each: inspect.isfunction(each) or inspect.ismethod(each)):
        if not name.startswith("_") and member.__module__.startswith("ratiokit") and not name.startswith("set_"):
            yield call(f"{cls.__name__}.{name}", member)


def interface():
    public = {name: getattr(rk, name) for name in rk.__all__ if name not in ("datasets", "InputError", "RatioWarning")}
    public |= {f"datasets.{name}": getattr(rk.datasets, name) for name in rk.datasets.__all__}
    results = {
        name: public.pop(name)
        for name in list(public)
        if inspect.isclass(public[name]) and issubclass(public[name], Result)
    }
    for name, member in sorted(public.items()):
        yield call(name, member)
        yield from methods(member) if inspect.isclass(member) else ()
    for _, cls in sorted(results.items()):
        yield f"{cls.__name__}: {', '.join(each.name for each in fields(cls) if each.name[0] != '_')}"
        yield from methods(cls)
    yield from commands("ratiokit", app)


def commands(name, group):
    if names := sorted(each for each in group if not each.startswith("-")):
        for each in names:
            yield from commands(f"{name} {each}", group[each])
    else:
        arguments = group.assemble_argument_collection(parse_docstring=False)
        yield f"{name} {' '.join(each.name for each in arguments if each.show)}"


def promises(line):
    """A line's subject; what a program may rely on; and what it must supply."""
    if line.startswith("ratiokit "):
        words = line.split()
        files = [f"{at}: {each}" for at, each in enumerate(filter(str.isupper, words))]
        subject = " ".join(each for each in words if each.islower() and not each.startswith("--"))
        return subject, {*files, *(each for each in words if each.startswith("--"))}, set(files)
    if "(" not in line:
        subject, names = line.split(":")
        return f"{subject}:", set(names.replace(",", " ").split()), set()
    subject, parameters = line.split("(", 1)
    found = ast.parse(f"def f({parameters}: ...").body[0].args
    defaults = [None] * (len(found.args) - len(found.defaults)) + found.defaults + found.kw_defaults
    named = dict(zip((each.arg for each in found.args + found.kwonlyargs), defaults, strict=True))
    offered = {*named, *(f"{at}: {each.arg}" for at, each in enumerate(found.args))}
    offered |= {f"{name}={ast.unparse(default)}" for name, default in named.items() if default}
    offered |= {stars for stars, each in (("*", found.vararg), ("**", found.kwarg)) if each}
    return subject, offered, {name for name, default in named.items() if not default}


def broken(released, current):
    """What a program for the released lines would miss in the current ones."""
    now = {subject: rest for subject, *rest in map(promises, current)}
    for subject, offered, needed in map(promises, released):
        if subject not in now:
            yield f"{subject} is gone"
        else:
            yield from (f"{subject} has lost {each}" for each in sorted(offered - now[subject][0]))
            yield from (f"{subject} now needs {each}" for each in sorted(now[subject][1] - needed))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_all_of_a_release_still_holds(release):
    """`cli/test_every_command.py` checks the keys of its JSON."""
    released = [line for line in release.read_text(encoding="utf-8").splitlines() if not line.startswith("json ")]
    assert not list(broken(released, interface()))


@pytest.mark.parametrize(
    ("released", "current", "found"),
    [
        ("f(a, *, b=1)", "f(a, c=2, *, b=1, d=3)", []),
        ("f(a, *, b=1)", "g(a, *, b=1)", ["f is gone"]),
        ("f(a, *, b=1)", "f(a, *, c=1)", ["f has lost b", "f has lost b=1"]),
        ("f(a, *, b=1)", "f(a, *, b=2)", ["f has lost b=1"]),
        ("f(a, b=1)", "f(a, c=0, b=1)", ["f has lost 1: b"]),
        ("f(a)", "f(a, *, b)", ["f now needs b"]),
        ("Found: a, b", "Found: a, c, d", ["Found: has lost b"]),
        ("ratiokit go FILE --a", "ratiokit go FILE --b --c", ["ratiokit go has lost --a"]),
    ],
)
def test_an_addition_hides_no_removal(released, current, found):
    assert list(broken([released], [current])) == found


if __name__ == "__main__":
    sys.stdout.writelines(f"{line}\n" for line in interface())
