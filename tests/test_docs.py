"""The manual's examples run, its links lead somewhere, and its table of solvers is the real one."""

import re
from pathlib import Path

import pytest

import linearModels

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/code.md"])
def test_the_examples_run(page, monkeypatch):
    monkeypatch.setattr(linearModels, "SOLVERS", dict(linearModels.SOLVERS))
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_solver_is_listed_with_its_budget():
    rows = (ROOT / "docs/api.md").read_text("utf-8").splitlines()
    for name, solver in linearModels.SOLVERS.items():
        assert any(f"`{name}`" in row and row.endswith(f"| {solver.budget:,} |") for row in rows)
