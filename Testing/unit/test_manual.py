import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_python_page_runs_as_written(tmp_path, monkeypatch, own_planners):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["plan"].status == names["again"].status == "found"
    assert not names["line"].valid
    assert (tmp_path / "case-12" / "report.html").exists()


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
