"""Compiles lowered programs to executables and runs them."""

import functools
import pathlib
import tempfile

from mlir import ir

import lowering
from lowering.ir import bindings
from support.tools import need, run

_HERE = pathlib.Path(__file__).parent
_BUILD = tempfile.TemporaryDirectory()


@functools.cache
def compiled(c_file, *flags):
    """An object file or, with `-shared`, a library, from a C file in this folder."""
    path = pathlib.Path(tempfile.mkdtemp(dir=_BUILD.name)) / f"{c_file}.o"
    mode = [] if "-shared" in flags else ["-c"]
    run(need("gcc"), "-O1", "-fPIC", *mode, *flags, _HERE / c_file, "-o", path)
    return path


def to_llvm_ir(text, options=None):
    options = options or lowering.Options()
    if bindings.VERSION >= 22:
        return lowering.lower(text, options, emit="llvm-ir")
    dialect = lowering.lower(text, options, emit="llvm-dialect")
    return run(need("mlir-translate-19"), "--mlir-to-llvmir", stdin=dialect).stdout


def link(llvm_ir, level="-O0", objects=(), index_bits=64):
    """An executable whose `main` calls `@entry`, with the externals of harness.c."""
    folder = pathlib.Path(tempfile.mkdtemp(dir=_BUILD.name))
    if level != "-O0":
        llvm_ir = run(need("opt-22"), level, "-S", stdin=llvm_ir).stdout
    code = folder / "code.o"
    run(
        need("llc-22"), level, "--relocation-model=pic", "--filetype=obj", "-o", code, stdin=llvm_ir
    )
    harness = compiled("harness.c", f"-DINDEX=int{index_bits}_t")
    run(need("gcc"), code, harness, *objects, "-lm", "-lpthread", "-o", folder / "program")
    return folder / "program"


def build(text, options=None, level="-O0", objects=()):
    bits = (options and options.index_bitwidth) or 64
    return link(to_llvm_ir(text, options), level, objects, bits)


def printed(text, options=None, level="-O0", objects=()):
    """The numbers that a program passes to `@p`."""
    return [int(word) for word in run(build(text, options, level, objects)).stdout.split()]


def parses(text):
    """Whether these bindings know every op and type in a module."""
    try:
        ir.Module.parse(text, bindings.make_context())
    except ir.MLIRError:
        return False
    return True


def program(body, top=""):
    """A module whose `@entry` is `body`, with `%c0` to `%c8` and the opaque `%n0` to `%n8`."""
    numbers = "".join(
        f"  %c{n} = arith.constant {n} : index\n"
        f"  %n{n} = func.call @hide(%c{n}) : (index) -> index\n"
        for n in range(9)
    )
    return f"""
func.func private @p(i64)
func.func private @opaque(i64) -> i64
func.func @hide(%x: index) -> index {{
  %0 = arith.index_cast %x : index to i64
  %1 = func.call @opaque(%0) : (i64) -> i64
  %2 = arith.index_cast %1 : i64 to index
  return %2 : index
}}
func.func @show(%x: index) {{
  %0 = arith.index_cast %x : index to i64
  func.call @p(%0) : (i64) -> ()
  return
}}
{top}
func.func @entry() {{
{numbers}{body}
  return
}}
"""


def show(value, type):
    """Prints a scalar as an integer."""
    if type == "index":
        return f"func.call @show({value}) : (index) -> ()\n"
    width = int(type.lstrip("bfi"))
    cast = (
        "fptosi"
        if "f" in type
        else "extui"
        if width == 1
        else "extsi"
        if width < 64
        else "trunci"
        if width > 64
        else "bitcast"
    )
    return (
        f"{value}_n = arith.{cast} {value} : {type} to i64\nfunc.call @p({value}_n) : (i64) -> ()\n"
    )
