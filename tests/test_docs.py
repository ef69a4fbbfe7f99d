"""The manual's examples run, as do the last release's, and its links and tables are true."""

import re
from pathlib import Path

import pytest

import linearModels

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED = (ROOT / "tests/data/released_examples.md").read_text("utf-8").split("\n## ")[1:]
RUNNABLE = ["README.md", "docs/api.md", "docs/code.md", "docs/compare.md", "docs/data.md"]


@pytest.mark.parametrize(
    "text",
    [
        *(pytest.param((ROOT / page).read_text("utf-8"), id=page) for page in RUNNABLE),
        *(pytest.param(text, id=f"released {text.split()[0]}") for text in RELEASED),
    ],
)
def test_the_examples_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{30 + 7 * i % 40},{i % 5 / 4},{i * i % 3 % 2}\n" for i in range(20))
    for name in "patients.csv", "later.csv":
        Path(name).write_text(f"age,dose,outcome\n{rows}")
    examples, names = re.findall(r"```python\n(.*?)```", text, re.DOTALL), {}
    assert examples
    solvers = dict(linearModels.SOLVERS)
    try:
        for example in examples:
            exec(example, names)
    finally:
        linearModels.SOLVERS.clear()
        linearModels.SOLVERS.update(solvers)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


def test_every_solver_is_listed_with_its_budget():
    rows = (ROOT / "docs/api.md").read_text("utf-8").splitlines()
    for name, solver in linearModels.SOLVERS.items():
        assert any(f"`{name}`" in row and row.endswith(f"| {solver.budget:,} |") for row in rows)
