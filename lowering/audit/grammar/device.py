"""The gpu dialect's ops on device buffers, with and without async tokens."""

from __future__ import annotations

from collections.abc import Callable

from lowering.audit.grammar.allocation import allocation_operands
from lowering.audit.grammar.buffer import Buffer
from lowering.audit.grammar.case import RULES, Function, Rule, Step, require
from lowering.audit.grammar.choices import Choices


def _identity(type: Buffer) -> Buffer:
    return type.with_shape(type.shape)


def _drawing(op: str, *forms: str) -> Callable[[Buffer, Choices], Step]:
    return lambda _, choose: Step(op, choose.pick("form", ("", "sync", *forms)))


def _write(step: Step, f: Function, operands: str, result: Buffer | None = None) -> None:
    """The plain form is async: it is the one that MLIR lowers."""
    token = before = ""
    if "sync" not in step.form.split():
        before, token = (f.fresh().replace("%", "%token") for _ in range(2))
        f.do(f"{before} = gpu.wait async")
    text = f"{step.op} async [{before}] {operands}" if token else f"{step.op} {operands}"
    if result is not None:
        f.define(text, result, "device", also=token and f", {token}")
    else:
        f.do(f"{token} = {text}" if token else text)
    if token:
        f.do(f"gpu.wait [{token}]")


def _write_alloc(step: Step, f: Function) -> None:
    shared = "host_shared " if "shared" in step.form else ""
    _write(step, f, f"{shared}{allocation_operands(f)} : {f.type}", f.type)


def _write_dealloc(step: Step, f: Function) -> None:
    require(f.owner in ("any", "device"))
    _write(step, f, f"{f.value} : {f.type}")
    f.end()


def _write_memcpy(step: Step, f: Function) -> None:
    require(f.type.layout is None and f.writable)
    _write(step, f, f"{f.value}, {f.memref_argument(f.type)} : {f.type}, {f.type}")


def _write_memset(step: Step, f: Function) -> None:
    element = f.type.element
    require(f.type.layout is None and f.writable and not element.startswith(("vector", "memref")))
    _write(step, f, f"{f.value}, {f.argument(element)} : {f.type}, {element}")


RULES["gpu.alloc"] = Rule(
    _drawing("gpu.alloc", "sync shared"), _write_alloc, _identity, allocates=True, weight=4
)
RULES["gpu.dealloc"] = Rule(_drawing("gpu.dealloc"), _write_dealloc, _identity, weight=1)
RULES["gpu.memcpy"] = Rule(_drawing("gpu.memcpy"), _write_memcpy, _identity)
RULES["gpu.memset"] = Rule(_drawing("gpu.memset"), _write_memset, _identity)
