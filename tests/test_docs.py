"""Every Python block of the README, the docs and the model cards runs, in order, in an empty folder."""

import re
from pathlib import Path

import pytest

import symtime_hf

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^(?P<skip><!-- no-run -->\n)?```python\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each block's code, after as many empty lines as make a traceback point into the page."""
    text = page.read_text(encoding="utf-8")
    found = [match for match in BLOCK.finditer(text) if not match["skip"]]
    return ["\n" * text.count("\n", 0, match.start("code")) + match["code"] for match in found]


PAGES = [
    page
    for pattern in ("README.md", "docs/*.md", "symtime_hf/checkpoints/*/README.md")
    for page in sorted(ROOT.glob(pattern))
]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: str(page.relative_to(ROOT)))
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in blocks(page):
        exec(compile(code, str(page), "exec"), namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_every_public_name_is_in_the_api_reference():
    listed = re.findall(r"^::: symtime_hf\.(\w+)$", (ROOT / "docs" / "reference.md").read_text("utf-8"), re.MULTILINE)
    assert set(listed) - {"s2"} == set(symtime_hf.__all__)
