"""A tool's output: reading it whatever its version, and finding the source's modules in it."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from mlir import ir

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.ir.target import MODULE_OPS, Target
from lowering.report import Error
from lowering.verify import conventions
from lowering.verify.instrument import MARKER
from lowering.verify.machine.flags import Flags
from lowering.verify.machine.program import Program, has_body
from lowering.verify.machine.runtime import NAMED, routines
from lowering.verify.options import Options
from lowering.verify.sites import Scope, SourceSite, modules_in

# Older syntax, and what means the same today.
_UPGRADES = [
    (re.compile(old), new)
    for old, new in (
        (rb"\bllvm\.mlir\.null\b", rb"llvm.mlir.zero"),
        (rb'"llvm\.intr\.assume"\((%\w+)\) : \(i1\) -> \(\)', rb"llvm.intr.assume \1 : i1"),
        (
            rb"\b(llvm\.intr\.lifetime\.\w+) -?\d+, ",
            rb"\1 " if bindings.VERSION >= 22 else rb"\g<0>",
        ),
        (
            rb"(memory_effects<other = (\w+), argMem = \w+, inaccessibleMem = (\w+))>",
            rb"\1, errnoMem = \2, targetMem0 = \3, targetMem1 = \3>"
            if bindings.VERSION >= 22
            else rb"\g<0>",
        ),
        (rb"!llvm\.vec<\? x (\d+) x +(\w+)>", rb"vector<[\1]x\2>"),
        (rb"(?:!llvm\.|\b)vec<(\d+) x (ptr(?:<\d+>)?)>", rb"vector<\1x!llvm.\2>"),
        (rb"\bvec<\? x (\d+) x +(\w+)>", rb"vector<[\1]x\2>"),
    )
]


def parse_lowered(source: Source, context: ir.Context) -> ir.Module:
    """Raises `Error` if it is valid in no version of MLIR that we can read."""
    try:
        return source.parse(context)
    except Error as first:
        upgraded = source.data
        for old, new in () if source.is_bytecode else _UPGRADES:
            upgraded = old.sub(new, upgraded)
        if upgraded == source.data:
            raise first from None
        return Source(upgraded, source.name).parse(context)


class Lowered:
    """The lowered form of each module of the source."""

    def __init__(
        self, source: Source, module: ir.Module, scopes: Sequence[Scope], options: Options
    ) -> None:
        self.source, self.module = source, module
        self._options = options
        found = modules_in(module.operation)
        self._is_flat = len(found) == 1
        by_path = {scope.path: scope for scope in found}
        self.scopes = {scope: by_path[scope.path] for scope in scopes if scope.path in by_path}
        self._programs: dict[Scope, Program] = {}
        self._flags = Flags(source)
        self.index_widths: dict[int, None] = {}

    def functions(self) -> list[tuple[Scope, Program, str]]:
        """The functions that are defined on both sides."""
        return [
            (scope, program, name)
            for scope in self.scopes
            if (program := self.program(scope))
            for name, op in scope.symbols.items()
            if name in program.symbols and has_body(op) and has_body(program.symbols[name])
        ]

    def only_declares(self, site: SourceSite) -> bool:
        """Whether the function of `site` is there without a body."""
        symbols = self.scopes[site.scope].symbols if site.scope in self.scopes else {}
        return site.function in symbols and not has_body(symbols[site.function])

    def program(self, before: Scope) -> Program | None:
        after = self.scopes.get(before)
        if after is not None and before not in self._programs:
            known = routines(self._options)

            @functools.cache
            def is_helper(name: str) -> bool:
                own = before.symbols.get(name)
                if MARKER.fullmatch(name):
                    # Under C wrappers, a marker's declaration gains a body.
                    return False
                named = name in known and (
                    own is None or not has_body(own) or known[name].family == NAMED
                )
                return own is None or named

            target = Target.of(
                after.module, self._options.index_width or self._index_width(before, after)
            )
            self._programs[before] = Program(after.symbols, target, known, is_helper, self._flags)
            if before.sites:
                self.index_widths[target.index_width] = None
        return self._programs.get(before)

    def _index_width(self, before: Scope, after: Scope) -> int | None:
        if self._is_flat and not self.source.is_bytecode and b"\n!" not in b"\n" + self.source.data:
            text = self.source.data.decode(errors="replace")
        else:
            ops = (op for op in after.symbols.values() if op.name not in MODULE_OPS)
            flags = {"use_local_scope": True, "assume_verified": True, "large_elements_limit": 0}
            text = "\n".join(
                op.get_asm(binary=True, **flags).decode(errors="replace") for op in ops
            )
        return conventions.infer_index_width(before, after, text)
