"""The README and the manual say what the program does. `make check-docs` checks that the manual builds."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import ratiokit as rk
from ratiokit._cli.main import app, main
from ratiokit._display import Result

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("*.md"), ROOT / "applications/README.md"])
}


def blocks(language, page):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL))


COMMANDS = [
    shlex.split(line, comments=True)[1:]
    for page in PAGES
    for line in blocks("sh", page).replace("\\\n", "").splitlines()
    if line.startswith("ratiokit ")
]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks("python", page)])
def test_examples_print_what_their_comments_say(page, capsys):
    code = blocks("python", page)
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("words", [each for each in COMMANDS if "datasets/" in " ".join(each)], ids=" ".join)
def test_commands_on_the_example_tables_succeed(words):
    assert main(words) == 0


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_commands_have_the_flags_that_are_shown(words):
    command = app.parse_commands(words)[1][-1]
    flags = {name for argument in command.assemble_argument_collection() for name in argument.names}
    assert {word for word in words if word.startswith("--")} <= flags


@pytest.mark.parametrize("page", PAGES)
def test_local_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page])
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   ([\w.]+)$", (ROOT / "docs/api.rst").read_text(encoding="utf-8"), re.MULTILINE)
    generators = [f"datasets.{name}" for name in dir(rk.datasets) if name.startswith("make_")]
    results = {
        name for name, each in inspect.getmembers(rk) if isinstance(each, type) and issubclass(each, Result)
    }  # listed under their functions
    assert sorted(listed) == sorted({*rk.__all__, *generators} - results - {"datasets"})


def test_the_gallery_lists_every_study_by_its_title():
    listed = re.findall(r"^- \[(.*)\]\((.*)\)$", PAGES["applications/README.md"], re.MULTILINE)
    studies = ROOT.glob("applications/*.py")
    titled = [(path.read_text(encoding="utf-8").splitlines()[1], path.name) for path in studies]
    assert sorted(listed) == sorted(titled)
