"""The code in the README, the manual and the examples runs, and the reference is complete."""

import importlib
import importlib.util
import re
import runpy
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from driftcl.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"--[a-z][a-z-]+")
EXTRAS = {"import torch": "torch", "driftcl.spark": "pyspark"}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda p: p.name
)
@pytest.mark.slow
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            for line in re.findall(r"^driftcl (.*)", code, re.MULTILINE):
                assert main(shlex.split(line)) == 0
        elif all(importlib.util.find_spec(extra) for use, extra in EXTRAS.items() if use in code):
            exec(code, names)
    pyplot.close("all")


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
@pytest.mark.slow
def test_an_example_runs(script, capsys):
    runpy.run_path(str(script))
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    "part", ["", *".evaluation .keyed .memory .plot .replay .serving .sklearn .streams".split()]
)
def test_the_reference_lists_every_public_name(part):
    module, reference = (
        importlib.import_module(f"driftcl{part}"),
        (ROOT / "docs/api.md").read_text("utf-8"),
    )
    assert [name for name in module.__all__ if f"driftcl{part}.{name}" not in reference] == []


@pytest.mark.parametrize("command", ["evaluate", "run", "serve", "predict", "inspect", "rollback"])
def test_the_reference_lists_every_option(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    usage = capsys.readouterr().out.split("\n\n")[0]
    reference = "".join((ROOT / f"docs/{it}.md").read_text("utf-8") for it in ("cli", "serving"))
    assert set(OPTION.findall(usage)) - set(OPTION.findall(reference)) == set()
