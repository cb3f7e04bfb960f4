"""What a user can choose about the lowering."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

from lowering.ir.index_width import check_index_width
from lowering.report import Error

ZeroSize = Literal["exact", "promote", "null"]
Emit = Literal["mlir", "llvm-dialect", "llvm-ir"]


class Options(NamedTuple):
    """The options of `--finalize-memref-to-llvm`, and ours."""

    # `None` takes the width from the module's dlti, or else 64.
    index_bitwidth: int | None = None
    use_aligned_alloc: bool = False
    use_generic_functions: bool = False
    # `None` is `exact` for libc, and `promote` for device and generic allocators.
    zero_size: ZeroSize | None = None
    size_checks: bool = True
    trace_zero_size: bool = False

    def validate(self) -> None:
        check_index_width(self.index_bitwidth)
        if self.zero_size not in (None, *get_args(ZeroSize)):
            raise Error(f"zero-size must be exact, promote or null, not '{self.zero_size}'")

    def with_pass_options(self, text: str) -> Options:
        """These options, changed by a string such as `index-bitwidth=32 use-aligned-alloc`."""
        options = self
        for word in text.strip("{} ").split():
            name, _, value = word.partition("=")
            value = value.strip("\"'")
            if name == "index-bitwidth":
                if not value.isdecimal() or len(value) > 9:
                    raise Error(f"index-bitwidth must be a number, not '{value}'")
                options = options._replace(index_bitwidth=int(value) or None)
            elif name == "use-aligned-alloc":
                options = options._replace(use_aligned_alloc=parse_flag(name, value))
            elif name == "use-generic-functions":
                options = options._replace(use_generic_functions=parse_flag(name, value))
            else:
                raise Error(f"finalize-memref-to-llvm has no option '{name}'")
        options.validate()
        return options


def parse_flag(name: str, value: str) -> bool:
    """A boolean as LLVM's command line spells it."""
    if value.lower() not in ("", "true", "1", "false", "0"):
        raise Error(f"{name} must be true or false, not '{value}'")
    return value.lower() not in ("false", "0")
