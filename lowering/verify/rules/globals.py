"""Global buffers: their size, alignment and contents."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir import llvm_types
from lowering.ir.types import MemRef, UnsupportedError
from lowering.report import Kind
from lowering.semantics.buffers import Buffer, element_size, laid_out
from lowering.verify import descriptors
from lowering.verify.machine.arithmetic import address_of_global
from lowering.verify.machine.effects import alignment_of
from lowering.verify.machine.machine import unknown_attribute
from lowering.verify.machine.program import has_body, symbol_name
from lowering.verify.proof import Proof
from lowering.verify.rules.allocation import static_excess
from lowering.verify.rules.registry import checks

_GLOBAL = frozenset(
    {
        "sym_name",
        "global_type",
        "value",
        "linkage",
        "constant",
        "alignment",
        "addr_space",
        "dso_local",
        "visibility_",
        "unnamed_addr",
        "sym_visibility",
    }
)
_RESOURCE = "dense_resource<"
_LITERAL = re.compile(r"[^\s,\[\]()]+")


def _placed(p: Proof, type: ir.Type) -> Buffer:
    memref = p.machine.shapes.memref(type)
    assert memref
    if not memref.is_identity and None in (memref.offset, *memref.strides):
        raise UnsupportedError("a global with a dynamic layout is not modelled")
    return laid_out(memref, ())


@checks("memref.get_global", attributes="name")
def get_global(p: Proof) -> Sequence[Any]:
    buffer = _placed(p, p.op.result.type)
    width = p.machine.shapes[p.op.result.type].slots[0].width
    pointer = address_of_global(p.machine, p.op.attributes["name"], width)
    anything = smt.variable(descriptors.ANY_POINTER, 0, (1 << width) - 1)
    return [buffer._replace(allocated=anything, aligned=pointer.term)]


@checks("memref.global", attributes="sym_name sym_visibility type initial_value constant alignment")
def global_(p: Proof) -> Sequence[Any]:
    source = p.op.attributes
    lowered = p.machine.program.symbols[symbol_name(p.op)]
    given, buffer = lowered.attributes, _placed(p, source["type"].value)
    type, array = buffer.type, given["global_type"].value
    if excess := static_excess(type, p.target):
        message = f"{excess}, but it is accepted"
        p.claim(Kind.OVERFLOW, "bytes", False, message, "an error", "accepted", lowered)
        return ()

    if name := unknown_attribute(lowered, _GLOBAL):
        raise UnsupportedError(f"the attribute '{name}' of the global is not modelled")
    if not re.search("<(private|internal|external)>", str(given["linkage"])):
        raise UnsupportedError(f"{given['linkage']} is not modelled")

    def claim(kind: Kind, subject: str, holds: Any, expected: Any, actual: Any) -> None:
        message = f"the {subject} of the global should be {{expected}}, but is {{actual}}"
        p.claim(kind, subject, holds, message, expected, actual, lowered)

    needed, size = buffer.span * element_size(type, p.target), p.machine.shapes.size(array)
    claim(Kind.UNDERSIZED, "size in bytes", smt.ge(size, needed), needed, size)
    claim(Kind.OVERSIZED, "size in bytes", smt.le(size, smt.maximum(needed, 1)), needed, size)
    wanted = alignment_of(p.machine, p.op, type.element)
    has = alignment_of(p.machine, lowered, array)
    claim(Kind.MISALIGNED, "alignment", has >= wanted or needed == 0, wanted, has)
    may_write = "constant" in source or "constant" not in given
    claim(Kind.DESCRIPTOR, "memory", may_write, "writable", "constant")
    space = given["addr_space"].value if "addr_space" in given else 0
    wanted = p.target.address_space(type)
    claim(Kind.DESCRIPTOR, "memory space", space == wanted, wanted, space)
    is_public = "sym_visibility" not in source or source["sym_visibility"].value == "public"
    is_hidden = any(word in str(given["linkage"]) for word in ("private", "internal"))
    claim(Kind.DESCRIPTOR, "linkage", not (is_public and is_hidden), "external", "private")
    initial, value = _printed(p.op, "initial_value"), _printed(lowered, "value")
    is_defined = bool(value) or has_body(lowered) or is_hidden
    if initial or not is_hidden:
        forms = ["defined" if defined else "only declared" for defined in (initial, is_defined)]
        claim(Kind.DESCRIPTOR, "symbol", forms[0] == forms[1], *forms)
    if initial not in ("", "unit") and needed != 0 and not p.claims:
        # Narrower floats are held as integers.
        is_float = (llvm_types.float_width(type.element) or 0) >= 16
        if is_float and not re.search(rf"\b{type.element}\b", str(array)):
            p.give_up(f"the global holds its {type.element} values as another type")
        _claim_contents(p, buffer, initial, value, lowered)
    return ()


def _printed(op: ir.Operation, name: str) -> str:
    """The bindings cannot return every kind of elements attribute, but can print it."""
    attributes = op.attributes
    named = (attributes[n] for n in range(len(attributes)))
    text = next((repr(attribute) for attribute in named if attribute.name == name), "")
    return text.removeprefix(f"NamedAttribute({name}=").removesuffix(")")


def _claim_contents(
    p: Proof, buffer: Buffer, initial: str, value: str, lowered: ir.Operation
) -> None:
    if initial.startswith(_RESOURCE) and value.startswith(_RESOURCE) and buffer.type.is_identity:
        # Reading both modules renames a resource, so only its type and bytes can be compared.
        blobs = _blob(p.op), _blob(lowered)
        if initial.partition(">")[2] == value.partition(">")[2] and all(blobs):
            message = "the bytes of the global's resource differ from the source's"
            p.claim(
                Kind.DESCRIPTOR,
                "contents",
                blobs[0] == blobs[1],
                message,
                "the same bytes",
                "others",
                lowered,
            )
            return
    elif initial == value and buffer.type.is_identity:
        return
    if not value and has_body(lowered):
        p.give_up("the global is filled by a region")
        return
    count, span = smt.bounds(buffer.elements)[0], smt.bounds(buffer.span)[0]
    wanted, found = _elements(initial, count, buffer.type), _elements(value, span, buffer.type)
    if value and (not wanted or not found or ('"0x' in initial) != ('"0x' in value)):
        p.give_up("the contents of the global are in a form that is not compared")
        return
    positions = itertools.product(*(range(smt.bounds(size)[0]) for size in buffer.sizes))
    for number, indices in enumerate(positions if len(wanted) + len(found) > 2 else [()]):
        position = smt.bounds(buffer.position(indices))[0] if indices else 0
        want, has = wanted[number % len(wanted)], found[position % len(found)] if found else "unset"
        if want != has:
            message = f"element {number} of the global should be {{expected}}, but is {{actual}}"
            p.claim(Kind.DESCRIPTOR, "contents", False, message, want, has, lowered)
            return


def _blob(op: ir.Operation) -> str:
    """The hexadecimal bytes of a global's resource, which is printed only with a whole module."""
    module = ir.Module.create(op.location)
    op.clone(ir.InsertionPoint(module.body))
    text = module.operation.get_asm(print_generic_op_form=True)
    match = re.search(r'dialect_resources.*?: "0x[0-9A-F]{8}([0-9A-F]*)"', text, re.DOTALL)
    return match[1] if match else ""


def _elements(text: str, count: int, type: MemRef) -> list[str]:
    """The printed elements of an attribute: one if they are all alike, none if it is not read."""
    if text.startswith("dense<"):
        text, _, stated = text.removeprefix("dense<").rpartition("> : ")
        if not stated.endswith(f"{type.element}>"):
            return []
    elif "<" in text:
        return []
    elif llvm_types.float_width(type.element) and not text.endswith(f" : {type.element}"):
        # The same digits are another value in another type.
        return []
    if text.startswith('"0x'):
        digits = text[3:-1]
        width, rest = divmod(len(digits), 2 * count)
        return [] if rest else re.findall(f".{{{2 * width}}}", digits)
    words = _LITERAL.findall(re.sub(r" : \w+", "", text))
    parts = 2 if isinstance(type.element, ir.ComplexType) else 1
    elements = [",".join(element) for element in itertools.batched(words, parts)]
    return elements if len(elements) in (1, count) else []
