"""`lit tests/lit` uses the `filecheck` package; `-Dfilecheck=FileCheck-22` uses LLVM's."""

import os
import shutil
import sys

import lit.formats

from lowering.ir import bindings

config.name = "memref-lowering"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.test_source_root, "..", "..", ".cache", "lit")
config.environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
config.substitutions.append((r"\bFileCheck\b", lit_config.params.get("filecheck", "filecheck")))

config.available_features.add(f"bindings-{bindings.VERSION}")
for tool in ("mlir-opt-19", "mlir-opt-22"):
    if shutil.which(tool):
        config.available_features.add(tool)
    elif os.environ.get("CI"):
        lit_config.fatal(f"{tool} is not installed")
