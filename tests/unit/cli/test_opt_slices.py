"""A large module gives the same bytes on any number of cores."""

import os
import re

import pytest
from support.tools import INPUTS, MEMREF_OPT, run

pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")


def repeated(extra=""):
    bodies = [
        re.search(r"^module \{\n(.*)^\}", path.read_text(), re.DOTALL | re.MULTILINE)
        for path in sorted((INPUTS / "corpus").glob("*.mlir"))
    ]
    parts = [body[1] for body in bodies if body] * 10
    return "".join(re.sub(r"@(\w+)", rf"@\1_{n}", part + extra) for n, part in enumerate(parts))


ATOMIC = """func.func @atomic(%m: memref<f32>) {
  %0 = memref.generic_atomic_rmw %m[] : memref<f32> { ^body(%x: f32): memref.atomic_yield %x : f32 }
  return
}
"""
MAP = "func.func private @mapped() attributes {map = affine_map<(i) -> (i + 1)>}\n"


@pytest.mark.parametrize(
    "extra", ["", ATOMIC, MAP], ids=["plain", "helpers of one name", "aliases"]
)
def test_same_output(extra):
    text = repeated(extra)
    alone = run(MEMREF_OPT, "--mlir-disable-threading", stdin=text)
    assert run(MEMREF_OPT, stdin=text).stdout == alone.stdout
    assert ("#map" in alone.stdout) == (extra is MAP)


def test_an_error_in_any_slice_is_reported():
    text = repeated() + "func.func @last() {\n  %0 = memref.alloca() : memref<tf32>\n  return\n}"
    done = run(MEMREF_OPT, stdin=text, status=1)
    assert (done.stdout, done.stderr.count("error: ")) == ("", 1)
    assert done.stderr.startswith(f"<stdin>:{text.count(chr(10)) - 1}:8: error: ")
