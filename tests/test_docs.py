"""Every code block of the README and the manual runs, and prints what the text block after it shows."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import nbclient
import nbformat
import pytest
from click.testing import CliRunner

import holevo_sdp as hs
from docs import build_api
from holevo_sdp.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs_and_its_links_exist(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "manual"}
    for code, shown in BLOCK.findall(text):
        exec(code, namespace)
        printed = capsys.readouterr().out
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE), (
            printed
        )
    for command in re.findall(r"^holevo-sdp (.*)", text, re.MULTILINE):
        assert CliRunner().invoke(main, shlex.split(command)).exit_code == 0
    for link in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("name", [name for name in hs.__all__ if inspect.isfunction(getattr(hs, name))])
def test_the_docstring_stands_alone(name):
    function = getattr(hs, name)
    sections = build_api.sections(inspect.getdoc(function))
    assert {"Parameters", "Returns", "Examples"} <= sections.keys()
    assert sections["Examples"].startswith(">>> import holevo_sdp as hs\n")
    described = [names for names, _, description in build_api.fields(sections["Parameters"]) if description]
    assert re.findall(r"\w+", " ".join(described)) == list(inspect.signature(function).parameters)


def test_the_api_reference_is_up_to_date():
    assert build_api.PAGE.read_text(encoding="utf-8") == build_api.text(), "Run `make docs`."


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_has_its_figures_and_its_assertions_hold(path):
    notebook = nbformat.read(path, as_version=4)
    assert any("image/png" in output.get("data", ()) for cell in notebook.cells for output in cell.get("outputs", ()))
    nbclient.execute(notebook, timeout=300)
