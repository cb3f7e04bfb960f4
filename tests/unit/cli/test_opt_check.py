"""`memref-opt --check` catches a fault in the pass itself."""

import sys

from support.tools import ROOT, run

# MLIR 19's fault, planted in our layout.
SKIPPING_ZEROS = """
from lowering.cli import opt
from lowering.convert import layout

right = layout.row_major
layout.row_major = lambda b, sizes: right(b, [size or 1 for size in sizes])
opt.main()
"""


def test_a_wrong_lowering_is_not_written(tmp_path):
    command = [
        sys.executable,
        "-c",
        SKIPPING_ZEROS,
        ROOT / "examples" / "empty.mlir",
        "-o",
        tmp_path / "out",
    ]
    assert "empty.mlir:5:13: error: oversized" in run(*command, "--check", status=1).stderr
    assert list(tmp_path.iterdir()) == []
