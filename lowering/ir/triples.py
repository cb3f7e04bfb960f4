"""The data layouts that LLVM 22 gives to the target triples we know."""

from __future__ import annotations

import os
import re
import sys

AMDGPU = "amdgcn-amd-amdhsa"
NVPTX = "nvptx64-nvidia-cuda"

_SEGMENTS = "p270:32:32-p271:32:32-p272:64:64"
# The first pattern that matches the start of a triple gives its layout.
_LAYOUTS = {
    r"x86_64-apple": f"e-m:o-{_SEGMENTS}-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    r"x86_64-.*windows": f"e-m:w-{_SEGMENTS}-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    r"x86_64(?!.*x32)\b": f"e-m:e-{_SEGMENTS}-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    r"i[3-6]86-.*linux": f"e-m:e-p:32:32-{_SEGMENTS}-i128:128-f64:32:64-f80:32-n8:16:32-S128",
    r"(arm64|aarch64)-apple": f"e-m:o-{_SEGMENTS}-i64:64-i128:128-n32:64-S128-Fn32",
    r"aarch64(?!.*(ilp32|windows))\b": (
        f"e-m:e-{_SEGMENTS}-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
    ),
    r"armv7\w*-.*eabi": "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64",
    r"riscv64\b": "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128",
    r"riscv32\b": "e-m:e-p:32:32-i64:64-n32-S128",
    r"powerpc64le\b": "e-m:e-Fn32-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512",
    r"wasm32(?!.*emscripten)\b": (
        "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20"
    ),
    r"nvptx64\b": "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64",
    r"amdgcn\b": (
        "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32"
        "-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128"
        "-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
    ),
}


def host_triple() -> str:
    machine = os.uname().machine
    return f"{machine}-apple-macosx" if sys.platform == "darwin" else f"{machine}-unknown-linux-gnu"


def layout_of_triple(triple: str) -> str | None:
    return next((text for pattern, text in _LAYOUTS.items() if re.match(pattern, triple)), None)
