"""Where each argument of a kernel lies, whatever stage of lowering the kernel has reached."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlir import ir
from mlir._mlir_libs import _mlirDialectsGPU

from lowering.ir import llvm_types
from lowering.ir.target import Storage, Target
from lowering.ir.types import UnsupportedError
from lowering.kernels.device import Device
from lowering.kernels.objects import read_object
from lowering.kernels.signature import Parameter, Signatures
from lowering.report import Position

_MARKS = ("gpu.kernel", "nvvm.kernel", "rocdl.kernel")
_TABLE_ENTRY = re.compile(r'#gpu\.kernel_metadata<("(?:[^"\\]|\\.)*"), !llvm\.func<void \(')


class Argument(NamedTuple):
    """`type` and `origin` are empty for a kernel that was read from a compiled object."""

    offset: int
    size: int
    type: str = ""
    origin: str = ""


class Kernel(NamedTuple):
    name: str
    module: str | None
    position: Position
    device: Device
    args: tuple[Argument, ...]

    @property
    def explicit_bytes(self) -> int:
        return self.args[-1].offset + self.args[-1].size if self.args else 0

    @property
    def segment(self) -> int:
        return self.device.segments(self.explicit_bytes)[0]

    @property
    def optimized_segment(self) -> int:
        return self.device.segments(self.explicit_bytes)[1]


def is_kernel(function: ir.Operation) -> bool:
    attributes = function.attributes
    if "CConv" in attributes and re.search("(amdgpu|ptx)_kernel", str(attributes["CConv"])):
        return True
    return any(mark in attributes for mark in _MARKS)


def function_arguments(
    function: ir.Operation, device: Device, target: Target, bare: bool, signatures: Signatures
) -> tuple[Argument, ...]:
    """The arguments of a `gpu.func`, `func.func` or `llvm.func`."""
    attributes = function.attributes
    signature = attributes["function_type"].value
    if isinstance(signature, ir.FunctionType):
        types = signature.inputs
    else:
        types = _llvm_inputs(str(signature).partition("(")[2], function.context)
    parameters = [
        p if (storage := device.by_value(p.storage)) is p.storage else p._replace(storage=storage)
        for p in signatures.parameters(types, target, bare)
    ]
    in_place = "llvm.byref" if device.is_amd else "llvm.byval"
    if "arg_attrs" not in attributes:
        return _placed(parameters, target)
    for position, given in enumerate(attributes["arg_attrs"]):
        if in_place in given:
            pointee = _in_place(given, in_place, device, target)._replace(origin=f"#{position}")
            parameters = [pointee if p.origin == pointee.origin else p for p in parameters]
    return _placed(parameters, target)


def _in_place(given: ir.DictAttr, key: str, device: Device, target: Target) -> Parameter:
    """A pointer argument whose pointee is what lies in the segment."""
    type = given[key].value.maybe_downcast()
    size, alignment, _ = device.by_value(target.storage(type))
    if "llvm.align" in given:
        stated = max(given["llvm.align"].value, 1)
        alignment = stated if device.is_amd else max(stated, alignment)
    return Parameter(f"{key.removeprefix('llvm.')} {type}", Storage(size, alignment))


def _placed(parameters: list[Parameter], target: Target) -> tuple[Argument, ...]:
    offsets = target.field_offsets(p.storage for p in parameters)
    placed = zip(offsets, parameters, strict=False)
    return tuple([Argument(offset, p.storage.size, p.type, p.origin) for offset, p in placed])


def _llvm_inputs(text: str, context: ir.Context) -> list[ir.Type]:
    """The types in `text`, which is a printed `!llvm.func` from its first input on."""
    depth = 0
    for token in re.finditer(r'"[^"]*"|[()]', text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth < 0:
            text = text[: token.start()]
            break
    if text.endswith("..."):
        raise UnsupportedError("a kernel cannot be variadic")
    # The bindings can take a struct apart, but not a function type.
    parts = llvm_types.struct_parts(ir.Type.parse(f"!llvm.struct<({text})>", context))
    assert parts is not None
    return parts[0]


def binary_arguments(
    binary: ir.Operation, chip: str | None
) -> Iterator[tuple[str, Device, tuple[Argument, ...]]]:
    """The kernels of a `gpu.binary`, from the readable object that best matches `chip`."""
    wanted = Device.choose(chip)
    objects = [
        (device, attribute)
        for attribute in map(_mlirDialectsGPU.ObjectAttr, binary.attributes["objects"])
        if (device := Device.choose(None, str(attribute.target)))
    ]
    if wanted:
        objects.sort(key=lambda o: (o[0].is_amd != wanted.is_amd, o[0].chip != chip))
    for device, attribute in objects:
        # As a string attribute, the bytes come back whole from both builds of the bindings.
        printed = str(attribute)
        payload = printed[printed.rindex('"', 0, -2) : -1]
        data = ir.StringAttr(ir.Attribute.parse(payload, binary.context)).value_bytes
        kernels = {
            name: tuple(Argument(*place) for place in places)
            for name, places in read_object(data).items()
        } or dict(_tabled(printed.removesuffix(payload + ">"), device, binary.context))
        if kernels:
            yield from ((name, device, args) for name, args in kernels.items())
            return


def _tabled(
    text: str, device: Device, context: ir.Context
) -> Iterator[tuple[str, tuple[Argument, ...]]]:
    """The kernel table that MLIR attaches to an AMDGPU code object."""
    target = Target(device.triple)
    _, *pieces = _TABLE_ENTRY.split(text)
    for name, entry in zip(pieces[::2], pieces[1::2], strict=True):
        if not re.search(r"llvm\.by(val|ref)", entry):
            parameters = Signatures().parameters(_llvm_inputs(entry, context), target, bare=False)
            yield ir.Attribute.parse(name, context).value, _placed(parameters, target)
