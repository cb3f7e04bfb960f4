"""A lit suite on disk: its configuration and its tests."""

from __future__ import annotations

import os
import pathlib
import sys
from collections.abc import Iterable

from lowering.audit.suite.compose import Test
from lowering.ir.output import write_file
from lowering.report import Error, Finding, Position
from lowering.verify import Tool
from lowering.verify.tool import DEFAULT_TIMEOUT

_CONFIGURATION = '''\
"""Regression tests for a lowering of memref ops, written by memref-check.

    lit DIR -Dtool="TOOL ARG..." [-Dfilecheck=PROGRAM] [-Dtimeout=SECONDS]

The tool reads MLIR on standard input, or from the file that replaces an argument `{{}}`.
"""

import os
import shlex
import shutil
import sys

import lit.formats

FAULTY_TOOL = {tool!a}
TIMEOUT = "{timeout:g}"
# Where memref-check and filecheck were when this suite was written.
PROGRAMS = {programs!a}

config.name = "memref"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest(execute_external=False)
config.test_source_root = config.test_exec_root = os.path.dirname(os.path.abspath(__file__))

path = os.pathsep.join([os.environ.get("PATH", ""), os.path.dirname(sys.executable), PROGRAMS])
config.environment = dict(os.environ, PATH=path)

params = lit_config.params
tool = shlex.split(params["tool"]) if "tool" in params else FAULTY_TOOL
if not tool:
    lit_config.fatal('name the tool to test: -Dtool="TOOL ARG..."')
tool = ["/dev/stdin" if word == "{{}}" else word for word in tool]
if shutil.which("timeout"):
    tool = ["timeout", "--kill-after=1", params.get("timeout", TIMEOUT), *tool]
filecheck = params.get("filecheck") or shutil.which("FileCheck", path=path) or "filecheck"

# lit would expand a % in an argument or a path, so those stay out of the RUN lines.
config.environment["TOOL"] = f"cd {{shlex.quote(os.getcwd())}} && exec {{shlex.join(tool)}}"
config.substitutions += [
    ("%tool", """sh -c 'eval "$TOOL"'"""),
    ("%s", "%basename_t"),
    ("FileCheck", shlex.quote(filecheck)),
]
'''


def prepare_directory(directory: str | os.PathLike[str]) -> None:
    """Make it, so that a path that cannot be written is found before the work is done."""
    try:
        os.makedirs(directory, exist_ok=True)
        problem = "" if os.access(directory, os.W_OK | os.X_OK) else "Permission denied"
    except OSError as error:
        problem = error.strerror or str(error)
    if problem:
        raise Error(Finding(f"cannot write: {problem}", Position(os.fspath(directory))))


def write_suite(
    directory: str | os.PathLike[str], tests: Iterable[Test], tool: Tool | None
) -> list[pathlib.Path]:
    """Tests already there under other names stay: they may guard faults that are now fixed."""
    prepare_directory(directory)
    configuration = _CONFIGURATION.format(
        tool=list(tool.argv) if tool else [],
        timeout=tool.timeout if tool else DEFAULT_TIMEOUT,
        programs=os.path.dirname(sys.executable),
    )
    write_file(pathlib.Path(directory, "lit.cfg.py"), configuration)
    paths = []
    for test in tests:
        paths.append(pathlib.Path(directory, test.name))
        write_file(paths[-1], test.text)
    return paths
