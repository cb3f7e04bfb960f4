"""The examples in the README and docs/ run, and print what they show."""

import os
import pathlib
import re
import shutil
import sys

import pytest
from support.tools import ROOT, need, run

from lowering.ir import bindings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.name}:{page.read_text().count(chr(10), 0, block.start()) + 1}": block.groups()
    for page in PAGES
    for block in re.finditer(
        r"^```(python|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    )
}
# MLIR 19's bindings neither emit LLVM IR nor read what newer compilers print.
NEEDS_22 = re.compile(r"Needs MLIR 22|llvm-ir|(verify|audit|Tool).*mlir-opt-2\d", re.DOTALL)


@pytest.mark.parametrize("place", EXAMPLES)
def test_example(place, tmp_path):
    language, text = EXAMPLES[place]
    if bindings.VERSION < 22 and NEEDS_22.search(text):
        pytest.skip("needs MLIR 22's bindings")
    for program in set(re.findall(r"\b(?:mlir-\w+|llc|opt|FileCheck)-\d\d\b", text)):
        need(program)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(pathlib.Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}}
    if language == "python":
        run(sys.executable, "-c", text, **options)
        return
    for command, shown in re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n|\n)*)", text, re.MULTILINE
    ):
        output = run(
            "bash", "-c", f"exec 2>&1; {command}", status=None if shown else 0, **options
        ).stdout
        position = 0
        for line in shown.splitlines():
            for part in line.split("..."):
                position = output.find(part.strip(), position)
                assert position >= 0, f"{command}\ndoes not print\n{line}\nbut\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
