"""A `View` as HTML, with its plots embedded."""

import base64
import io
import threading
import warnings
from functools import cache

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure

from .plots import PHONE_WIDTH, axes
from .view import Chart, View, number

_ONE_DRAWING = threading.Lock()  # Matplotlib's settings, like the warning filters, are the whole process's


def page(view: View) -> str:
    """A whole, self-contained page."""
    return _template().render(view=view, whole=True, phone_width=PHONE_WIDTH)


def fragment(view: View) -> str:
    """The summary alone, for a notebook."""
    return _template().render(view=view, whole=False)


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("ratiokit._display", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(number=number, image=_image)
    return environment.get_template("report.html")


def _image(chart: Chart, width: float) -> str:
    figure, svg = Figure(figsize=(width, chart.size[1]), layout="constrained"), io.BytesIO()
    chart.draw(ax := axes(figure.subplots()))
    ax.xaxis.label.set_wrap(True)
    # Text stays text, so the browser's fonts draw the scripts that Matplotlib's lack.
    with _ONE_DRAWING, warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "ratiokit"}):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
