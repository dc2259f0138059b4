"""The gallery: it sorts applications/ into families, and makes each download carry its own data."""

import base64
import io
import json
import re
import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from sphinx.application import Sphinx
from sphinx.config import Config

ROOT = Path(__file__).parents[2]
STAGE = ROOT / "build" / "studies"
_INTRODUCTION = """\
Each study answers one question, and can be downloaded as a notebook that carries its own data. The scripts are
in the repository's ``applications`` folder, and read the :doc:`example tables </datasets>`.
"""
_UNPACKING = """\
# This unpacks the example tables that the study reads into ./datasets, unless they are there.
import base64, io, pathlib, zipfile
tables = zipfile.ZipFile(io.BytesIO(base64.b64decode("{}")))
tables.extractall(members=[name for name in tables.namelist() if not pathlib.Path(name).exists()])"""


def families() -> dict[str, list[str]]:
    """The file names under each heading of applications/README.md."""
    _, *sections = (ROOT / "applications" / "README.md").read_text(encoding="utf-8").split("\n## ")
    return {section.partition("\n")[0]: re.findall(r"\((\w+\.py)\)", section) for section in sections}


def places() -> dict[str, Path]:
    """Each study's path within the gallery. The folders are numbered, which keeps them in order."""
    return {
        name: Path(f"{number}-{family.split()[0].lower()}", name)
        for number, (family, names) in enumerate(families().items(), 1)
        for name in names
    }


def position(path: str) -> int:
    return list(places()).index(Path(path).name)


def _tables(script: Path) -> list[str]:
    return sorted(set(re.findall(r'"(datasets/\w+\.csv)"', script.read_text(encoding="utf-8"))))


def _stage(app: Sphinx, config: Config) -> None:
    """sphinx-gallery wants a folder for each section, and runs a script from its folder."""
    shutil.rmtree(STAGE, ignore_errors=True)
    place = places()
    for family, names in families().items():
        folder = STAGE / place[names[0]].parent
        (folder / "datasets").mkdir(parents=True)
        (folder / "GALLERY_HEADER.rst").write_text(f"{family}\n{'-' * len(family)}\n", encoding="utf-8")
        for name in names:
            shutil.copy(ROOT / "applications" / name, folder)
            for table in _tables(folder / name):
                shutil.copy(ROOT / table, folder / table)
    (STAGE / "GALLERY_HEADER.rst").write_text(f"Gallery\n=======\n\n{_INTRODUCTION}", encoding="utf-8")


def _add_data_to_downloads(app: Sphinx) -> None:
    for place in places().values():
        script = app.srcdir / "gallery" / place
        if not (tables := _tables(script)):
            continue
        packed = io.BytesIO()
        with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
            for table in tables:
                archive.write(ROOT / table, table)
        cell = {
            "cell_type": "code",
            "execution_count": None,
            "metadata": {"tags": ["data"], "jupyter": {"source_hidden": True}},
            "outputs": [],
            "source": _UNPACKING.format(base64.b64encode(packed.getvalue()).decode()),
        }
        path = script.with_suffix(".ipynb")
        notebook = json.loads(path.read_text(encoding="utf-8"))
        # A cached notebook has the cell already.
        title, *cells = (each for each in notebook["cells"] if each["metadata"] != cell["metadata"])
        path.write_text(json.dumps(notebook | {"cells": [title, cell, *cells]}, indent=1), encoding="utf-8")
        with ZipFile(packed, "a", ZIP_DEFLATED) as archive:
            for each in (script, path):
                archive.write(each, each.name)
        script.with_suffix(".zip").write_bytes(packed.getvalue())


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", _stage, priority=0)
    app.connect("builder-inited", _add_data_to_downloads, priority=900)  # after sphinx-gallery has run
    return {"parallel_read_safe": True}
