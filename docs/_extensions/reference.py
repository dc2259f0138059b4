"""The API reference: a function's result beside it, and estimators without scikit-learn's plumbing."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from itertools import takewhile
from operator import attrgetter
from textwrap import indent
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.ext.napoleon import NumpyDocstring
from sphinx.util.docutils import SphinxDirective
from sphinx.util.inspect import stringify_signature

import ratiokit

_BORROWERS = {"logged_score"}  # of the result of `target_score`


def _results(function: Callable[..., Any]) -> Iterator[type]:
    """The result class that a function returns, and those that its methods return."""
    returned = inspect.signature(function).return_annotation
    if isinstance(returned, type) and is_dataclass(returned):
        yield returned
        for method in _methods(returned).values():
            yield from _results(method)


def _methods(result: type) -> dict[str, Callable[..., Any]]:
    return {name: each for name, each in inspect.getmembers(result, inspect.isfunction) if name[0] != "_"}


class Results(SphinxDirective):
    """`.. results:: NAME` describes what `ratiokit.NAME` returns, unless another function's page does."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        text, function = "", self.arguments[0]
        for result in () if function in _BORROWERS else dict.fromkeys(_results(attrgetter(function)(ratiokit))):
            text += f".. py:class:: {result.__name__}\n   :no-index-entry:\n\n{self._docstring(result, 1)}"
            for name, method in _methods(result).items():
                bound = inspect.signature(method.__get__(result))
                signature = stringify_signature(bound, show_annotation=False, show_return_annotation=False)
                text += f"   .. py:method:: {name}{signature}\n      :no-index-entry:\n\n{self._docstring(method, 2)}"
        found = self.parse_text_to_nodes(text)
        for signature in (each for node in found for each in node.findall(nodes.Element)):
            if signature.tagname in ("desc_addname", "desc_annotation"):  # "class ratiokit."
                signature.children = []
        return found

    def _docstring(self, item: Any, depth: int) -> str:
        return indent(str(NumpyDocstring(inspect.getdoc(item) or "", self.config)), "   " * depth) + "\n\n"


def _is_plumbing(app: Sphinx, what: str, name: str, item: Any, skip: bool, options: Any) -> bool | None:
    """Attributes are left to the class's docstring."""
    plumbing = re.fullmatch(r"set_\w+_request|get_metadata_routing|[gs]et_params|set_output", name)
    return True if what == "class" and (plumbing or not callable(item)) else None


def _shorten_inherited(app: Sphinx, what: str, name: str, item: Any, options: Any, lines: list[str]) -> None:
    """Of a method that comes from scikit-learn, keep the first paragraph, without its links."""
    if what == "method" and item.__module__.startswith("sklearn"):
        lines[:] = [re.sub(r":ref:`(.*?) <.*?>`", r"\1", line) for line in takewhile(bool, lines)]


def _set_dashes(app: Sphinx, tree: nodes.document) -> None:
    """Napoleon puts two hyphens after a parameter, and leaves them to the smart quotes that we turn off."""
    for text in list(tree.findall(nodes.Text)):
        if " -- " in text and isinstance(text.parent, nodes.paragraph):
            text.parent.replace(text, nodes.Text(text.replace(" -- ", " – ")))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("results", Results)
    app.connect("autodoc-skip-member", _is_plumbing)
    app.connect("autodoc-process-docstring", _shorten_inherited, priority=100)
    app.connect("doctree-read", _set_dashes)
    return {"parallel_read_safe": True}
