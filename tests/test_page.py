"""The report: its words for figures and formulas, and how it behaves in a browser."""

import re
import shutil
import subprocess
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from descentcore.errors import InputError
from descentlab.course.reference import Computed
from descentlab.publish.report import formula, make_report
from descentlab.show import html, style
from descentlab.show.words import describe, read_formula

CLONE = Computed(None)
PHONE, TABLET, DESKTOP = 375, 820, 1280
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


@pytest.mark.parametrize(
    ("tex", "words"),
    [
        (r"\frac{\lambda}{2n} \|w\|_1^2", "(λ divided by (2 n)) 1-norm of (w) squared"),
        (r"\sum_{i} x_i^T w", "sum over i of x sub i transposed w"),
        (r"\sum_{i=1}^n \text{loss of} x", "sum from (i = 1) to n of loss of x"),
        (r"\bar{w} \leftarrow \sqrt{t - 10}", "w bar becomes root of (t minus 10)"),
        (r"\mathrm{local\ rate} \leq \log |g|", "local rate ≤ log absolute value of (g)"),
        (r"\left\{ x \in \mathbb{R}^{d} \right\}", "{ x ∈ R to the power d }"),
    ],
)
def test_a_formula_is_read_as_words(tex, words):
    assert read_formula(tex) == words


def test_a_formula_that_cannot_be_drawn_is_named():
    with pytest.raises(InputError, match="nosuch"):
        formula(r"\nosuch x")


def nested(parts):
    forms = (
        r"\frac{%s}{%s}",
        "{%s}_{%s}",
        "{%s}^{%s}",
        r"\hat{%s} \quad %s",
        r"\|{%s}\|_{%s}",
        r"\mathbf{%s} + %s",
    )
    return st.builds(lambda form, *two: form % two, st.sampled_from(forms), parts, parts)


@given(st.recursive(st.sampled_from(["x", "7", r"\beta", r"\mathrm{prox}"]), nested))
def test_no_tex_is_left_in_any_formula_and_no_symbol_is_lost(tex):
    words = read_formula(tex)
    assert not set(words) & set("\\{}^_")
    for written, read in (r"\beta", "β"), ("prox", "prox"), ("7", "7"):
        assert words.count(read) == tex.count(written)


def test_any_figure_is_described_by_what_its_lines_do():
    figure, (ax,) = style.new_figure("", 1)
    ax.plot([0, 5, 2000], [3, 2, 0.25], label=style.plain("costs $1 or $2"))
    ax.set(title="Steps", xlabel="t", ylabel=r"$\alpha_t$")
    wanted = "Plot: Steps, α sub t against t; costs $1 or $2 goes from 3 to 0.25 at 2,000."
    assert describe(figure) == wanted


@pytest.fixture(scope="module")
def report():
    """One question with a wide table, and one that is skipped: its data has five classes."""
    questions = CLONE.assignment.select(["2.1.1", "2.2.3"])
    return make_report(questions, CLONE, {"data": "planted", "passes": 5}, "mark")[0]


def test_the_opening_line_says_what_is_there(report):
    assert "covers 2 of the assignment&#x27;s 14 questions: 2.1.1, 2.2.3." in report
    assert "It has no results for 2.1.1." in report


def test_every_image_has_words(report):
    alts = re.findall(r'<img alt="([^"]*)"', report)
    assert len(alts) == report.count("<img") and all(alts) and "\\" not in "".join(alts)
    assert any("group L1 by proxGradGL1 goes from" in alt for alt in alts)


@pytest.fixture(scope="module")
def visit():
    """Open a page in Chromium, in a window of some width."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("no Chromium is installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET.split())

        def open_page(contents, width):
            page = browser.new_page(viewport={"width": width, "height": 900}, has_touch=True)
            page.set_content(contents)
            return page

        yield open_page
        browser.close()


@pytest.mark.parametrize("width", [PHONE, TABLET, DESKTOP])
def test_a_figure_enlarges_by_keyboard_and_by_touch(visit, report, width):
    page = visit(report, width)
    image = page.locator("figure img")
    small = image.bounding_box()["width"]
    for _ in range(page.locator("a").count()):
        if not page.locator("figure input:focus").count():
            page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert image.bounding_box()["width"] > 1.25 * small
    assert page.evaluate("document.documentElement.scrollWidth") == width
    image.tap(position={"x": 50, "y": 50})
    assert image.bounding_box()["width"] == small


def test_a_table_is_shaded_at_an_edge_with_more_beyond_it(visit, report):
    def shaded(table):
        top = imread(BytesIO(table.screenshot()))[2, :, :3]
        return [bool(top[column].mean() < 0.8) for column in (1, -2)]

    assert shaded(visit(report, DESKTOP).locator(".table")) == [False, False]
    table = visit(report, PHONE).locator(".table")
    assert shaded(table) == [False, True]
    table.evaluate("table => table.scrollTo(table.scrollWidth, 0)")
    assert shaded(table) == [True, False]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
@pytest.mark.parametrize("landscape", [False, True])
def test_no_table_is_split_in_print(visit, landscape):
    tables = [html.table(["a", "b"], [[f"table{k}", "0"]] * 9) for k in range(12)]
    pdf = visit(html.document("Tables", "".join(tables), "mark"), DESKTOP).pdf(landscape=landscape)
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True).stdout.decode()
    pages = [set(re.findall(r"table\d+", page)) for page in text.split("\f")]
    assert len(pages) > 3 and sum(map(len, pages)) == len(tables)
