"""Pages are written to be read in the repository. This makes their links work in the manual too."""

import re
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from studies import ROOT, places

import ratiokit

# Pages that begin with a file from elsewhere in the repository.
_BORROWED = {
    "index": ROOT / "README.md",
    "datasets": ROOT / "datasets" / "README.md",
    "changelog": ROOT / "CHANGELOG.md",
}
_LOCAL_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")


def _rebased(text: str, folder: Path) -> str:
    """Point the links of a file in `folder` at pages. Any other file outside docs/ becomes a download."""
    pages = {path: f"{page}.md" for page, path in _BORROWED.items()}
    pages[ROOT / "applications" / "README.md"] = "gallery/index.rst"
    for name, place in places().items():
        pages[ROOT / "applications" / name] = f"gallery/{place.with_suffix('.rst').as_posix()}"

    def target(link: re.Match[str]) -> str:
        path = (folder / link[0]).resolve()
        return pages.get(path) or f"../{path.relative_to(ROOT).as_posix()}".removeprefix("../docs/")

    return _LOCAL_LINK.sub(target, text)


def _read(app: Sphinx, page: str, source: list[str]) -> None:
    if app.env.doc2path(page).suffix == ".md":
        source[0] = _rebased(source[0], ROOT / "docs")
    if path := _BORROWED.get(page):
        app.env.note_dependency(path)
        source[0] = f"{_rebased(path.read_text(encoding='utf-8'), path.parent)}\n{source[0]}"


def _link_public_names(app: Sphinx, tree: nodes.document) -> None:
    """`ULSIF` and `cluster(X, 3)` lead to their reference pages."""
    for code in list(tree.findall(nodes.literal)):
        name = code.astext().partition("(")[0].removeprefix("rk.")
        if name in ratiokit.__all__ and isinstance(code.parent, nodes.paragraph | nodes.strong):
            link = pending_xref("", code.deepcopy(), refdomain="py", reftype="obj", reftarget=f"ratiokit.{name}")
            code.parent.replace(code, link)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _read)
    app.connect("doctree-read", _link_public_names)
    return {"parallel_read_safe": True}
