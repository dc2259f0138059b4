"""A report as its reader gets it: a file opened in a browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from ratiokit._cli.main import main

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
NAME, LEVEL = "<img src=x onerror=alert(1)> in $", "</td><script>alert(2)</script>"

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on the PATH")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    source, target, page = folder / "source.csv", folder / "target.csv", folder / "report.html"
    for path, size, shift in ((source, 300, 0), (target, 400, 0.5)):
        columns = {NAME: rng.normal(shift, size=size), "answer": rng.choice([LEVEL, *"abcdefgh"], size)}
        pd.DataFrame(columns).to_csv(path, index=False)
    assert main(["weights", str(source), str(target), "--mean", "answer", "--report", str(page)]) == 0
    return page.as_uri()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def test_it_loads_nothing_runs_nothing_and_draws_every_plot(page, report):
    events = []
    page.on("request", lambda request: events.append(request.url))
    for event in ("dialog", "console", "pageerror"):
        page.on(event, events.append)
    page.goto(report)
    assert events == [report]
    assert page.locator("script").count() == 0
    widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) >= 4
    assert min(widths) > 0


def test_a_click_shows_the_figures_with_names_as_they_were_written(page, report):
    page.goto(report)
    assert page.locator("h1").inner_text() == page.title() == "Importance weights: usable"
    balance = page.locator("details").first
    cells = [balance.get_by_text(text, exact=True) for text in (NAME, f"answer = {LEVEL}")]
    assert [cell.is_visible() for cell in cells] == [False, False]
    balance.locator("summary").click()
    assert [cell.is_visible() for cell in cells] == [True, True]


@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_the_width_of_the_screen(page, report, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_phone_gets_plots_that_are_hardly_scaled_down(page, report):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(report)
    scales = page.locator("img").evaluate_all("images => images.map(image => image.width / image.naturalWidth)")
    assert min(scales) > 0.75
