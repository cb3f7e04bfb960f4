"""The API does not wait for NumPy, and a program that wants it sees no difference."""

import subprocess
import sys

import pytest

LOWER = "import sys, lowering; lowering.lower('')\n"
BUILD = """from mlir import ir
with ir.Context() as context, ir.Location.unknown():
    print(ir.AttrBuilder.get("I32ElementsAttr")([1, 2], context))
"""


def printed(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()


def test_numpy_is_imported_when_the_bindings_first_need_it():
    loaded = "print('numpy' in sys.modules)\n"
    program = f"{LOWER}{loaded}{BUILD}{loaded}import numpy.linalg; print(type(numpy).__name__)"
    assert printed(program) == ["False", "dense<[1, 2]> : tensor<2xi32>", "True", "module"]


@pytest.mark.parametrize(
    "before",
    [
        "import numpy",
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
    ],
)
def test_numpy_is_left_alone_if_the_program_has_it_or_has_threads(before):
    program = f"{before}\n{LOWER}import mlir.ir; print(mlir.ir.np is sys.modules.get('numpy'))"
    assert printed(program) == ["True"]
