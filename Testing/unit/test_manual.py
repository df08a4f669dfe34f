import re
from pathlib import Path

from typer.main import get_command

import surgical_planning as sp
from surgical_planning.cli.main import app

ROOT = Path(__file__).parents[2]


def test_the_python_page_runs_as_written(tmp_path, monkeypatch, own_planners):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["first"].status == names["plan"].status == names["again"].status == "found"
    assert not names["line"].valid
    assert (tmp_path / "case-12" / "report.html").exists()


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for file, anchor in links:
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {file}#{anchor}"


def test_every_name_of_the_package_has_one_home_and_is_in_the_manual():
    names = [name for group in sp._EXPORTS.values() for name in group]
    assert len(names) == len(set(names))
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_command_is_in_the_manual():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [
        name for name in get_command(app).commands if not re.search(rf"[` ]{name}\b", page)
    ] == []
