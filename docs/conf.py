"""Sphinx's settings for the manual. `make docs` builds it."""

import sys
from importlib.metadata import version as installed
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

import studies

project = "ratiokit"
release = installed("ratiokit")

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "myst_parser",
    "sphinx_gallery.gen_gallery",
    "cyclopts.ext.sphinx",
    "links",
    "reference",
    "studies",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "py:obj"
smartquotes = False  # it would turn --flag into a dash, and curl the quotes of "auto"
myst_heading_anchors = 3

autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_google_docstring = False
napoleon_use_param = False  # keeps "columns, exclude" as one entry
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": str(studies.STAGE),
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "studies.position",
    "capture_repr": (),  # a plot's Axes is not worth printing
    "download_all_examples": False,
    "thumbnail_size": (480, 280),
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
    "abort_on_example_error": True,
}

html_theme = "furo"
html_title = f"ratiokit {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_domain_indices = False
