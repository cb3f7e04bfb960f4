"""Runs our pass, alone or among MLIR's own."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterator, Sequence

from mlir import ir
from mlir.passmanager import PassManager

from lowering.convert.driver import lower_ops
from lowering.convert.options import Options
from lowering.convert.pass_text import BRING_MEMREF_PATTERNS, PASS_NAME, Step, manager_for
from lowering.convert.types import Targets
from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.ir.target import MODULE_OPS
from lowering.report import Error, Finding

_VENDOR_TARGETS = {
    "convert-gpu-to-nvvm": "[#nvvm.target]",
    "convert-gpu-to-rocdl": "[#rocdl.target]",
}


class Pipeline:
    """Applies passes to the IR of one source, and raises `Error` with what they report."""

    def __init__(
        self,
        source: Source,
        options: Options,
        *,
        verify: bool = True,
        targets: Targets | None = None,
    ) -> None:
        options.validate()
        self.source = source
        self.options = options
        self.targets = targets or Targets()
        self.verifies = verify
        self.seconds: dict[str, float] = {}
        # Kept, so that a command can exit without spending time on freeing it.
        self.module: ir.Module | None = None
        # Ops taken out of the module, which are likewise freed with the pipeline.
        self.set_aside: ir.Operation | None = None
        self._managers: dict[tuple[str, str], PassManager] = {}

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage, less those within it."""
        start = time.perf_counter() - sum(self.seconds.values())
        try:
            yield
        except ir.MLIRError as error:
            raise self.source.error_from(error) from None
        finally:
            elapsed = time.perf_counter() - sum(self.seconds.values()) - start
            self.seconds[name] = self.seconds.get(name, 0) + elapsed

    def parse(
        self, context: ir.Context, piece: Source | None = None, *, shows_locations: bool = False
    ) -> ir.Operation:
        source = piece or self.source
        parse = source.parse_with_file_name if shows_locations else source.parse
        with self.stage("parser"):
            self.module = parse(context)
        return self.module.operation

    def lower(
        self,
        module: ir.Operation,
        only: Sequence[ir.Operation] = (),
        options: Options | None = None,
    ) -> None:
        """Run our pass, on a module or `only` some of its ops."""
        if module.name not in MODULE_OPS:
            raise Error(f"{PASS_NAME} runs on modules, not on '{module.name}'")
        with self.stage(PASS_NAME):
            problems = lower_ops(only or [module], options or self.options, self.targets)
        if problems:
            raise Error(*(Finding(text, self.source.position(place)) for place, text in problems))

    def verify(self, *ops: ir.Operation) -> None:
        if self.verifies:
            with self.stage("verifier"):
                for op in ops:
                    op.verify()

    def run_mlir_passes(self, op: ir.Operation, passes: Sequence[str]) -> None:
        text, context = ",".join(passes), op.context
        manager = self._managers.get((op.name, text))
        if manager is None:
            manager = self._managers[op.name, text] = manager_for(op.name, text, context)
            # Verifying after every pass would take as long as the passes.
            manager.enable_verifier(False)
        errors: list[Finding] = []

        def collect(diagnostic: ir.Diagnostic) -> bool:
            is_error: bool = diagnostic.severity == ir.DiagnosticSeverity.ERROR
            if is_error:
                errors.append(self.source.finding(diagnostic))
            return is_error

        # The bindings abort if they hold an error from a pass that then claims to succeed.
        context.emit_error_diagnostics = True
        with self.stage(text), context.attach_diagnostic_handler(collect):
            try:
                bindings.run_passes(manager, op)
            except ir.MLIRError:
                if not errors:
                    raise
            finally:
                context.emit_error_diagnostics = False
        if errors:
            raise Error(*dict.fromkeys(errors))

    def run(self, op: ir.Operation, steps: Sequence[Step]) -> None:
        """Run a pipeline, with our pass in the place of MLIR's."""
        for step in steps:
            if step.name == PASS_NAME:
                self.options = self.options.with_pass_options(step.options)
                self.lower(op)
            elif step.nested and step.involves_our_pass:
                for child in _children(op, step.name):
                    self.run(child, step.nested)
            else:
                if step.name in BRING_MEMREF_PATTERNS:
                    self._lower_ahead_of(step, op)
                self.run_mlir_passes(op, [str(step)])
            self.verify(op)

    def _lower_ahead_of(self, step: Step, op: ir.Operation) -> None:
        """Lower for the index width and the GPU vendor that the coming pass assumes."""
        width = "".join(re.findall(r"index-bitwidth=[1-9]\d*", step.options))
        vendor = None if "targets" in op.attributes else _VENDOR_TARGETS.get(step.name)
        if vendor:
            op.attributes["targets"] = ir.Attribute.parse(vendor, op.context)
        module = op
        while module.name not in MODULE_OPS:
            module = module.parent
        self.lower(module, [op], self.options.with_pass_options(width))
        if vendor:
            del op.attributes["targets"]


def _children(op: ir.Operation, name: str) -> list[ir.Operation]:
    blocks = [block for region in op.regions for block in region.blocks]
    children = [child.operation for block in blocks for child in block.operations]
    return [child for child in children if name in (child.name, "any") and len(child.regions)]
