"""Finding and running the programs that tests use."""

import os
import pathlib
import shutil
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
INPUTS = ROOT / "tests" / "inputs"
MEMREF_OPT = str(pathlib.Path(sys.executable).parent / "memref-opt")
MEMREF_CHECK = str(pathlib.Path(sys.executable).parent / "memref-check")

# What turns the output of a memref conversion into a module that is all LLVM dialect.
FINISH = [
    "--convert-vector-to-scf",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-math-to-llvm",
    "--convert-arith-to-llvm",
    "--convert-index-to-llvm",
    "--convert-ub-to-llvm",
    "--convert-func-to-llvm",
    "--convert-cf-to-llvm",
    "--reconcile-unrealized-casts",
]


def missing(what):
    """Skip a test that lacks a tool; CI installs them all, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def need(program):
    """The path of a program, such as `mlir-opt-22`."""
    return shutil.which(program) or missing(program)


def run(*command, stdin="", status=0, timeout=120, **options):
    """Run a command and return the finished process; `status=None` accepts any status."""
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        capture_output=True,
        text=isinstance(stdin, str),
        timeout=timeout,
        check=False,
        **options,
    )
    assert status is None or done.returncode == status, (done.returncode, done.stdout, done.stderr)
    return done


def run_jit(module, entry="main", level="-O0", libraries=(), **options):
    """Run an LLVM dialect module under mlir-runner, with MLIR's printing libraries."""
    runner = need("mlir-runner-22")
    folder = pathlib.Path(runner).resolve().parents[1] / "lib"
    utils = [next(folder.glob(f"libmlir_{name}_utils.so*")) for name in ("runner", "c_runner")]
    shared = ",".join(map(str, [*libraries, *utils]))
    arguments = ["-e", entry, "--entry-point-result=void", level, f"--shared-libs={shared}"]
    return run(runner, *arguments, stdin=module, **options)
