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
from lowering.convert.types import Targets
from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.ir.target import MODULE_OPS
from lowering.report import Error, Finding

PASS_NAME = "finalize-memref-to-llvm"

# These include the bindings' own memref patterns, so no memref op may be left for them.
_LOWERS_MEMREFS = re.compile(
    r"(?<![\w-])(convert-to-llvm|gpu-to-llvm|convert-gpu-to-(nvvm|rocdl)|gpu-lower-to-[\w-]+)(?![\w-])"
)
_NESTED = re.compile(r"([\w.]+)\s*\((.*)\)", re.DOTALL)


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
        self.has_lowered = False
        self._managers: dict[tuple[str, str], PassManager] = {}
        self.module: ir.Module | None = None

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        except ir.MLIRError as error:
            raise self.source.error_from(error) from None
        finally:
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start

    def parse(self, context: ir.Context, *, shows_locations: bool = False) -> ir.Operation:
        parse = self.source.parse_with_file_name if shows_locations else self.source.parse
        with self.stage("parser"):
            # Kept, so that a command can exit without spending time on freeing it.
            self.module = parse(context)
        return self.module.operation

    def lower(self, module: ir.Operation, only: Sequence[ir.Operation] = ()) -> None:
        """Run our pass, on a module or `only` some of its ops."""
        if module.name not in MODULE_OPS:
            raise Error(f"{PASS_NAME} runs on modules, not on '{module.name}'")
        with self.stage(PASS_NAME):
            problems = lower_ops(only or [module], self.options, self.targets)
        if problems:
            raise Error(*(Finding(text, self.source.position(place)) for place, text in problems))
        self.has_lowered = True

    def verify(self, op: ir.Operation) -> None:
        if self.verifies:
            with self.stage("verifier"):
                op.verify()

    def run_mlir_passes(self, op: ir.Operation, passes: Sequence[str]) -> None:
        text = ",".join(passes)
        manager = self._managers.get((op.name, text))
        if manager is None:
            manager = self._managers[op.name, text] = _parse(op.name, text, op.context)
            # Verifying after every pass would take as long as the passes.
            manager.enable_verifier(False)
        with self.stage(text):
            bindings.run_passes(manager, op)

    def run(self, op: ir.Operation, elements: Sequence[str]) -> None:
        """Run the elements of a textual pipeline, with our pass in the place of MLIR's."""
        for element in elements:
            nested = _NESTED.fullmatch(element)
            if element.partition("{")[0].strip() == PASS_NAME:
                self.options = self.options.with_pass_options(element.removeprefix(PASS_NAME))
                self.lower(op)
            elif nested and PASS_NAME in element:
                for child in _children(op, nested[1]):
                    self.run(child, split_pipeline(nested[2]))
                self.has_lowered = True
            else:
                if _LOWERS_MEMREFS.search(element):
                    self.lower(op)
                self.run_mlir_passes(op, [element])
            self.verify(op)


def _parse(anchor: str, text: str, context: ir.Context) -> PassManager:
    try:
        return PassManager.parse(f"{anchor}({text})", context)
    except ValueError as error:
        reason = str(error).strip().partition("\n")[0].rpartition("error: ")[2]
        raise Error(f"unknown option or bad pass '{text}': {reason}") from None


def check_passes(elements: Sequence[str], options: Options, context: ir.Context) -> Options:
    """Refuse unknown passes before any input is read, and add our pass's options to `options`."""
    for element in elements:
        if element.partition("{")[0].strip() == PASS_NAME:
            options = options.with_pass_options(element.removeprefix(PASS_NAME))
        else:
            _parse("builtin.module", element, context)
    return options


def _children(op: ir.Operation, name: str) -> list[ir.Operation]:
    blocks = [block for region in op.regions for block in region.blocks]
    children = [child.operation for block in blocks for child in block.operations]
    return [child for child in children if name in (child.name, "any")]


def split_pipeline(text: str) -> list[str]:
    """The elements of `a, b{x=1,2}, c(d, e)`."""
    elements, depth, start = [], 0, 0
    for token in re.finditer(r"""[({]|[)}]|,|"[^"]*"|'[^']*'""", text):
        depth += (token[0] in "({") - (token[0] in ")}")
        if depth < 0:
            break
        if token[0] == "," and depth == 0:
            elements.append(text[start : token.start()])
            start = token.end()
    if depth:
        raise Error(f"bad pass pipeline '{text}': unbalanced brackets")
    return [element.strip() for element in (*elements, text[start:]) if element.strip()]


def elements_of(pipeline: str) -> list[str]:
    """The elements of a whole pipeline, such as `builtin.module(cse, canonicalize)`."""
    nested = _NESTED.fullmatch(pipeline.strip())
    if nested is None or nested[1] not in ("builtin.module", "any"):
        raise Error(f"bad pass pipeline '{pipeline}': expected 'builtin.module(...)'")
    return split_pipeline(nested[2])
