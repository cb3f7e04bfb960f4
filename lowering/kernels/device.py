"""The GPUs that we lay arguments out for, and their rules."""

from __future__ import annotations

import re
from typing import NamedTuple

from lowering.ir import triples
from lowering.ir.target import Storage, Target, round_up
from lowering.report import Error

# What AMDGPU's runtime appends to the explicit arguments, by code object version.
HIDDEN_BYTES = {4: 56, 5: 256, 6: 256}
CUDA_LIMIT = 4096
# From CUDA 12.1 and PTX 8.1, on Volta and later.
_CUDA_LARGE_LIMIT = 32764
_PTX_MAX_ALIGNMENT = 128

_CHIP = re.compile(r"gfx\d{1,2}[0-9a-f]{2}(:\w+[+-])*|gfx\d+(-\d)?-generic|sm_(\d{2,3})[af]?")


class Device(NamedTuple):
    """A chip. `ptx` is ten times the PTX version, where the module states one."""

    chip: str
    code_object: int = 6
    ptx: int | None = None

    @classmethod
    def choose(cls, chip: str | None, targets: str = "") -> Device | None:
        """`chip`, or else the first in `targets`: printed `#nvvm.target` and `#rocdl.target`."""
        if chip is None:
            stated = re.search(r'#(nvvm|rocdl)\.target(?:<[^>]*?chip = "([^"]*)")?', targets)
            if stated is None:
                return None
            chip = stated[2] or {"nvvm": "sm_50", "rocdl": "gfx900"}[stated[1]]
        if not _CHIP.fullmatch(chip):
            raise Error(f"unknown target '{chip}'; expected a chip such as gfx90a or sm_80")
        abi, ptx = re.search(r'abi = "([456])00"', targets), re.search(r"\+ptx(\d{2,3})", targets)
        return cls(chip, int(abi[1]) if abi else 6, int(ptx[1]) if ptx else None)

    @property
    def is_amd(self) -> bool:
        return self.chip.startswith("gfx")

    @property
    def triple(self) -> str:
        return triples.AMDGPU if self.is_amd else triples.NVPTX

    @property
    def limit(self) -> int | None:
        """The most bytes of arguments; AMD documents no such limit."""
        if self.is_amd:
            return None
        is_volta_or_later = int(self.chip[3:].rstrip("af")) >= 70
        return _CUDA_LARGE_LIMIT if is_volta_or_later and (self.ptx or 81) >= 81 else CUDA_LIMIT

    def pointer_bytes(self, address_space: int) -> int:
        return Target(self.triple).layout.pointer(address_space).bits // 8

    def by_value(self, storage: Storage) -> Storage:
        if storage.alignment <= _PTX_MAX_ALIGNMENT or self.is_amd:
            return storage
        return storage._replace(alignment=_PTX_MAX_ALIGNMENT)

    def segments(self, explicit: int) -> tuple[int, int]:
        """The segment's size with the hidden arguments, and once they are optimised away."""
        if not self.is_amd:
            return explicit, explicit
        return round_up(explicit, 8) + HIDDEN_BYTES[self.code_object], round_up(explicit, 4)
