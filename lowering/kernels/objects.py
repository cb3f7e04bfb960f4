"""Reading kernels' parameters out of the compiled objects in a `gpu.binary`."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

from lowering.ir.data_layout import next_power_of_two
from lowering.ir.target import round_up

# The offset and size of each parameter, by kernel.
type Places = dict[str, list[tuple[int, int]]]

_ELF64 = b"\x7fELF\x02\x01"
_FATBIN = b"\x50\xed\x55\xba"
_EM_CUDA = 190
_PTX_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?")
_PTX_PARAMETER = re.compile(
    r"\s*\.param\s+(?:\.align\s+([1-9]\d{0,8})\s+)?\.[busf](\d{1,8})\b[^\[]*(?:\[(\d{1,18})\])?\s*"
)


def read_object(data: bytes) -> Places:
    """The kernels of PTX, AMDGPU assembly, a cubin or a fat binary; nothing for other formats."""
    try:
        if data.startswith((_ELF64, _FATBIN)):
            return dict(_cubin(data[data.index(_ELF64) :]))
        text = data.decode(errors="replace")
        return dict(_amdgpu_assembly(text) if ".amdgpu_metadata" in text else _ptx(text))
    except (ValueError, IndexError, OverflowError, struct.error):
        return {}


def _ptx(text: str) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    for name, listed in _PTX_ENTRY.findall(re.sub(r"//.*", "", text)):
        parameters, end = [], 0
        for declaration in filter(str.strip, listed.split(",")):
            match = _PTX_PARAMETER.fullmatch(declaration)
            if match is None:
                break
            unit = next_power_of_two(-(-int(match[2]) // 8))
            offset, size = round_up(end, int(match[1] or unit)), unit * int(match[3] or 1)
            parameters.append((offset, size))
            end = offset + size
        else:
            yield name, parameters


def _amdgpu_assembly(text: str) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    # LLVM prints this YAML with fixed indentation and sorted keys.
    for kernel in text.partition("amdhsa.kernels:")[2].split("\n  - ")[1:]:
        name = re.search(r"^    \.name: +(['\"]?)(.*)\1$", kernel, re.MULTILINE)
        arguments = re.findall(
            r"\.offset: +(\d+)\n(?:.*\n){0,2}? +\.size: +(\d+)\n(?:.*\n)?? +\.value_kind: +(\w+)",
            kernel,
        )
        if name and len(arguments) == kernel.count(".value_kind:"):
            explicit = [(int(o), int(s)) for o, s, kind in arguments if "hidden_" not in kind]
            yield name[2], explicit


def _cubin(elf: bytes) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    machine, table, entry_size, count, names = struct.unpack_from("<18xH20xQ10xHHH", elf)
    if machine != _EM_CUDA:
        return
    sections = [struct.unpack_from("<I20xQQ", elf, table + i * entry_size) for i in range(count)]
    for name_offset, start, size in sections:
        at = sections[names][1] + name_offset
        name = elf[at : elf.index(b"\0", at)].decode()
        if name.startswith(".nv.info."):
            yield name.removeprefix(".nv.info."), _cubin_parameters(elf[start : start + size])


def _cubin_parameters(info: bytes) -> list[tuple[int, int]]:
    """NVIDIA does not document these records; this is what ptxas 13.0 is seen to write."""
    by_ordinal, at, total = {}, 0, 0
    while at < len(info):
        form, attribute, value = struct.unpack_from("<BBH", info, at)
        if attribute == 0x19:
            total = value
        elif attribute in (0x17, 0x45):
            ordinal, offset, bits = struct.unpack_from("<4xHHI", info, at + 4)
            by_ordinal[ordinal] = (offset, bits >> 18 if attribute == 0x17 else bits & 0xFFFF)
        at += 4 + (value if form == 4 else 0)
    parameters = [by_ordinal[ordinal] for ordinal in sorted(by_ordinal)]
    if total != max(map(sum, parameters), default=0):
        raise ValueError("the parameters that were understood do not fill the segment")
    return parameters
