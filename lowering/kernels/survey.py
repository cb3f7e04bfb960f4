"""Finding a module's kernels and launches, and pairing them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from mlir import ir

from lowering.ir import bindings
from lowering.ir.index_width import check_index_width
from lowering.ir.source import Source
from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError, is_memref
from lowering.kernels import checks, layout
from lowering.kernels.device import HIDDEN_BYTES, Device
from lowering.kernels.layout import Argument, Kernel
from lowering.kernels.signature import Convention, Signatures
from lowering.report import Error, Finding, Status

_FUNCTIONS = ("gpu.func", "llvm.func", "func.func")
_READ = frozenset({*_FUNCTIONS, "builtin.module", "gpu.launch_func", "gpu.binary"})
# Its place in `operandSegmentSizes`: after the dependencies, three triples and the shared memory.
_KERNEL_OPERANDS = 11
_AS_IN_THE_MODULE = Convention()


class KernelReport(NamedTuple):
    """`undecided` says which kernels and launches could not be read."""

    kernels: list[Kernel]
    findings: list[Finding]
    notes: list[Finding]
    undecided: list[Finding]

    @property
    def status(self) -> Status:
        return Status.of(findings=bool(self.findings), undecided=bool(self.undecided))


@bindings.generic_ops()
def kernel_args(
    source: Source | str | bytes,
    target: str | None = None,
    *,
    host: Convention = _AS_IN_THE_MODULE,
    kernel: Convention = _AS_IN_THE_MODULE,
    code_object_version: int | None = None,
    limit: int | None = None,
) -> KernelReport:
    """Lay out each kernel for the chip `target`, and compare each launch with its kernel.

    Without `target`, a `gpu.module`'s own is used. `host` and `kernel` say how a side that is
    not lowered yet will be.
    """
    Device.choose(target)
    if code_object_version not in (None, *HIDDEN_BYTES):
        raise Error("the code object version must be 4, 5 or 6")
    for side in (host, kernel):
        check_index_width(side.index_bitwidth)
    if limit is not None and limit < 0:
        raise Error("the limit must not be negative")
    source = source if isinstance(source, Source) else Source(source)
    module = source.parse(bindings.make_context(allow_unregistered=True, threads=False))
    survey = _Survey(source, target, host, kernel, code_object_version, limit)
    survey.visit_module(module.operation)
    return survey.report


class _Survey:
    def __init__(
        self,
        source: Source,
        chip: str | None,
        host: Convention,
        kernel: Convention,
        code_object: int | None,
        limit: int | None,
    ) -> None:
        self.source, self.chip, self.host, self.kernel = source, chip, host, kernel
        self.code_object, self.limit = code_object, limit
        self.report = KernelReport([], [], [], [])
        self.targets: dict[Hashable, Target] = {}
        self.homes: dict[ir.Operation, tuple[str | None, Device, Target]] = {}
        self.signatures = Signatures()

    def visit_module(self, module: ir.Operation) -> None:
        """A launch names its kernel within the nearest `builtin.module`."""
        kernels: list[Kernel] = []
        launches = []
        for op in _ops_within(module):
            try:
                if op.name == "builtin.module":
                    self.visit_module(op)
                elif op.name == "gpu.launch_func":
                    launches.append(op)
                elif op.name == "gpu.binary":
                    kernels += self.visit_binary(op)
                elif op.name in _FUNCTIONS and layout.is_kernel(op):
                    kernels.append(self.visit_function(op))
            except UnsupportedError as error:
                self.give_up(op, str(error))
        named = {(k.module, k.name): k for k in kernels}
        for launch in launches:
            try:
                self.visit_launch(launch, module, named)
            except UnsupportedError as error:
                self.give_up(launch, str(error))

    def target(self, module: ir.Operation, device: Device | None) -> Target:
        key = (Target.attributes_at(module), device.triple if device else None)
        if key not in self.targets:
            own = Target.of(module, (self.kernel if device else self.host).index_bitwidth)
            self.targets[key] = Target(device.triple, None, own.index_width) if device else own
        return self.targets[key]

    def visit_function(self, op: ir.Operation) -> Kernel:
        module = op.parent
        if module not in self.homes:
            stated = str(module.attributes["targets"]) if "targets" in module.attributes else ""
            device = Device.choose(self.chip, stated)
            if device is None:
                message = "this kernel's module names no target; give one with --target"
                raise Error(Finding(message, self.source.position(op.location)))
            self.homes[module] = _name(module), self.numbered(device), self.target(module, device)
        name, device, target = self.homes[module]
        bare = self.kernel.bare_pointers
        args = layout.function_arguments(op, device, target, bare, self.signatures)
        return self.add(_name(op) or "", name, op, device, args)

    def numbered(self, device: Device) -> Device:
        return device._replace(code_object=self.code_object or device.code_object)

    def visit_binary(self, op: ir.Operation) -> list[Kernel]:
        kernels = list(layout.binary_arguments(op, self.chip))
        if not kernels:
            raise UnsupportedError(
                "no kernel can be read from this binary; check the module before "
                "gpu-module-to-binary, or give that pass format=isa"
            )
        return [
            self.add(name, _name(op), op, self.numbered(device), args)
            for name, device, args in kernels
        ]

    def add(
        self,
        name: str,
        module: str | None,
        op: ir.Operation,
        device: Device,
        args: tuple[Argument, ...],
    ) -> Kernel:
        kernel = Kernel(name, module, self.source.position(op.location), device, args)
        self.report.kernels.append(kernel)
        for finding in checks.check_kernel(kernel, self.limit):
            (self.report.findings if finding.rule else self.report.notes).append(finding)
        return kernel

    def visit_launch(
        self, op: ir.Operation, module: ir.Operation, kernels: dict[tuple[str | None, str], Kernel]
    ) -> None:
        path = ir.SymbolRefAttr(op.attributes["kernel"]).value
        kernel = kernels.get((path[0], path[-1]))
        if kernel is None:
            raise UnsupportedError(f"the arguments of @{path[-1]} are not known")
        counts = list(op.attributes["operandSegmentSizes"])
        start = sum(counts[:_KERNEL_OPERANDS])
        types = [value.type for value in list(op.operands)[start:][: counts[_KERNEL_OPERANDS]]]
        passed = self.signatures.parameters(
            types, self.target(module, None), self.host.bare_pointers
        )
        assumed = self.host == _AS_IN_THE_MODULE and any(
            is_memref(type) or isinstance(type, ir.IndexType) for type in types
        )
        position = self.source.position(op.location)
        self.report.findings.extend(checks.check_launch(passed, kernel, position, assumed))

    def give_up(self, op: ir.Operation, reason: str) -> None:
        position = self.source.position(op.location)
        self.report.undecided.append(Finding(f"not checked: {reason}", position, "warning"))


def _ops_within(module: ir.Operation) -> list[ir.Operation]:
    """The ops in `module` that matter here, down to and including the modules nested in it."""
    found, advance = [], ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name not in _READ or op == module:
            return advance
        found.append(op)
        return ir.WalkResult.SKIP if op.name == "builtin.module" else advance

    module.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def _name(op: ir.Operation) -> str | None:
    return op.attributes["sym_name"].value if "sym_name" in op.attributes else None
