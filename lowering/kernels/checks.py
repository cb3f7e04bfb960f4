"""What can be wrong with a kernel's arguments, alone or beside a launch."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lowering.kernels.device import CUDA_LIMIT
from lowering.kernels.layout import Kernel
from lowering.kernels.signature import Parameter
from lowering.report import Finding, Position, note

RULES = {
    "argument-count": "A launch passes another number of arguments than its kernel takes.",
    "argument-width": "A launch passes an argument of another width than its kernel reads.",
    "segment-size": "A kernel's arguments are over the target's limit.",
    "empty-argument": "A kernel has an argument of no bytes, which NVPTX cannot compile.",
}


def check_kernel(kernel: Kernel, limit: int | None) -> Iterator[Finding]:
    """Findings, and notes on what depends on the toolchain's version."""
    device, size, name = kernel.device, kernel.explicit_bytes, f"@{kernel.name}"
    most = device.limit if limit is None else limit
    if most is not None and size > most:
        message = f"{name} takes {size} bytes of arguments; the limit on {device.chip} is {most}"
        remedy = note("pass the large arguments in a buffer")
        yield Finding(message, kernel.position, "error", "segment-size", (remedy,))
    elif limit is None and not device.is_amd and size > CUDA_LIMIT:
        message = f"{name} takes {size} bytes of arguments; over {CUDA_LIMIT} needs CUDA 12.1"
        yield note(f"{message} and PTX 8.1", kernel.position)
    for number, arg in enumerate(() if device.is_amd else kernel.args):
        if arg.size == 0:
            message = f"argument {number} of {name} is empty, which aborts LLVM's NVPTX back end"
            yield Finding(message, kernel.position, "error", "empty-argument")
        integer = re.fullmatch(r"[su]?i(\d+)", arg.type)
        if integer and int(integer[1]) < 128 and int(integer[1]) not in (1, 8, 16, 32, 64):
            message = f"LLVM 22 declares argument {number} of {name} as .u{integer[1]}"
            yield note(f"{message}, which ptxas refuses", kernel.position)


def check_launch(
    passed: list[Parameter], kernel: Kernel, position: Position, assumed: bool
) -> Iterator[Finding]:
    """Compare counts and widths. The host passes a pointer to each argument, so never totals."""
    notes = [note(f"@{kernel.name} is here", kernel.position)]
    if assumed:
        advice = "say how it will be with --host-index-bitwidth and --host-bare-pointers"
        notes.append(note(f"this launch is not lowered yet; {advice}"))
    if len(passed) != len(kernel.args):
        side = "kernel" if len(passed) > len(kernel.args) else "host"
        message = (
            f"the launch passes {len(passed)} argument{'s' * (len(passed) != 1)}, "
            f"but @{kernel.name} takes {len(kernel.args)}"
        )
        remedy = note(f"if the {side} was lowered with bare pointers, use them on both sides")
        yield Finding(message, position, "error", "argument-count", (*notes, remedy))
        return
    different = [
        (number, given.storage.size, taken.size)
        for number, (given, taken) in enumerate(zip(passed, kernel.args, strict=True))
        if given.storage.size != taken.size
        # The device's own short pointers, such as to AMD's shared memory, lose nothing.
        and not (
            given.address_space and kernel.device.pointer_bytes(given.address_space) == taken.size
        )
    ]
    # A narrower kernel reads the low bytes, which is right until a value is large.
    for severity, effect, narrower in [
        ("error", "it reads past what was passed", False),
        ("warning", "large values are cut short", True),
    ]:
        if group := [
            (n, given, taken) for n, given, taken in different if (taken < given) == narrower
        ]:
            number, given_size, taken_size = group[0]
            others = ", ".join(str(n) for n, _, _ in group[1:])
            message = (
                f"the launch passes argument {number} in {given_size * 8} bits, but "
                f"@{kernel.name} takes {taken_size * 8}, so {effect}"
            ) + (f" (also argument{'s' * (len(group) > 2)} {others})" if others else "")
            remedy = note("lower the host and the kernel with the same types and index-bitwidth")
            yield Finding(message, position, severity, "argument-width", (*notes, remedy))
