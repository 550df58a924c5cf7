import re
import shutil
from pathlib import Path

import pytest

import config_reference
import gridsel
from samples import command

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What each release showed its users must keep running.
EXAMPLES = [*PAGES, *sorted((ROOT / "tests" / "stored").glob("version*/examples.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in EXAMPLES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    assert re.search(r"\d", capsys.readouterr().out)


@pytest.mark.parametrize("text", sorted({text for page in EXAMPLES for text in blocks(page, "yaml")}), ids=len)
def test_config_examples_run(text, tmp_path):
    shutil.copytree(gridsel.SAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "example.yaml").write_text(text)
    assert "Cells fitted" in command("run", tmp_path / "example.yaml", "--set", "figures=false")


def test_the_config_reference_is_current():
    assert config_reference.PAGE.read_text(encoding="utf-8") == config_reference.page()


def test_every_public_name_is_in_the_python_page_and_every_link_leads_somewhere():
    text = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in gridsel.__all__ if name not in text or not getattr(gridsel, name)] == []
    for page in PAGES:
        for link in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), (page, link)
