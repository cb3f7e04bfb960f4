"""Measuring an allocator in a child process, so that a crash or a hang is a result."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from typing import Any, NamedTuple

from lowering.ir.children import child_process
from lowering.report import Error
from lowering.runtimes.contracts import CONTRACTS, ZeroSize, policy_for

DEFAULT_TIMEOUT = 10.0
MAX_TIMEOUT = 86_400.0

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_CHILD = (
    "import sys; sys.path.insert(0, sys.argv[2]); "
    "from lowering.runtimes.experiment import main; main()"
)
# jemalloc keeps more in static thread-local storage than glibc leaves for `dlopen`.
_TUNABLE = "glibc.rtld.optional_static_tls=16384"


class Subject(NamedTuple):
    """An allocator to probe: the first of `libraries` that loads, and how to call it."""

    name: str
    libraries: tuple[str, ...]
    alloc: str
    free: str
    convention: str = "malloc"


def _files(stem: str, *versions: object) -> tuple[str, ...]:
    return (*(f"lib{stem}.so.{v}" for v in versions), f"lib{stem}.so", f"lib{stem}.dylib")


_GOMP = _files("gomp", 1)
# Debian keeps LLVM's offload runtime off the loader's path.
_OMP_TARGET = tuple(
    f"{folder}libomptarget.so.{major}.1"
    for major in range(23, 17, -1)
    for folder in ("", f"/usr/lib/llvm-{major}/lib/")
)
_TCMALLOC = _files("tcmalloc_minimal", 4) + _files("tcmalloc", 4)
_WRAPPERS = tuple(f"libmlir_{kind}_runtime.so" for kind in ("cuda", "rocm", "sycl", "levelzero"))

BUILT_IN = {
    subject.name: subject
    for subject in [
        Subject("libc", ("libc.so.6", "libSystem.dylib"), "malloc", "free"),
        Subject("jemalloc", _files("jemalloc", 2), "malloc", "free"),
        Subject("mimalloc", _files("mimalloc", 3, 2), "mi_malloc", "mi_free"),
        Subject("tcmalloc", _TCMALLOC, "tc_malloc", "tc_free"),
        Subject("openmp", _files("omp", 5) + _GOMP, "omp_alloc", "omp_free", "openmp"),
        Subject(
            "openmp-target",
            (*_files("omptarget"), *_OMP_TARGET, *_GOMP),
            "omp_target_alloc",
            "omp_target_free",
            "openmp-target",
        ),
        Subject("opencl", _files("OpenCL", 1), "clCreateBuffer", "clReleaseMemObject", "opencl"),
        Subject("opencl-svm", _files("OpenCL", 1), "clSVMAlloc", "clSVMFree", "opencl-svm"),
        # cuda.h maps the plain names to these; the plain symbols take 32-bit sizes.
        Subject("cuda-driver", _files("cuda", 1), "cuMemAlloc_v2", "cuMemFree_v2", "cuda-driver"),
        Subject("cuda", _files("cudart", 13, 12, "11.0"), "cudaMalloc", "cudaFree", "status"),
        Subject("hip", _files("amdhip64", 7, 6, 5), "hipMalloc", "hipFree", "status"),
        Subject("mgpu", _WRAPPERS, "mgpuMemAlloc", "mgpuMemFree", "mgpu"),
    ]
}


class Measurement(NamedTuple):
    """What an allocator did. Freeing is `ok`, `error` or `crash`; `None` is not measurable."""

    name: str
    function: str
    library: str
    zero_size: ZeroSize
    detail: str | None
    alignment: int | None
    zero_size_alignment: int | None
    frees_result: str | None
    frees_null: str

    @property
    def policy(self) -> str:
        return policy_for(self.zero_size, can_free=self.frees_result == "ok")

    @property
    def expected(self) -> ZeroSize | None:
        """What the contracts table says of this function."""
        contract = CONTRACTS.get(self.name)
        return contract.request.zero_size if contract else None


class UnavailableError(Error):
    """An allocator that is not installed, or that cannot serve an ordinary request."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"cannot probe {name}: {reason}")
        self.reason = reason


def probe(allocator: str | Subject, *, timeout: float = DEFAULT_TIMEOUT) -> Measurement:
    """Measure a built-in allocator, given by name, or any other."""
    if isinstance(allocator, str):
        allocator = built_in(allocator)
    if not 0 < timeout <= MAX_TIMEOUT:
        raise Error(f"the timeout must be over 0 and at most {MAX_TIMEOUT:.0f} seconds")
    facts = _experiment(allocator, timeout, ask_for_zero=True)
    if "frees_null" not in facts:
        facts["frees_null"] = _experiment(allocator, timeout, ask_for_zero=False)["frees_null"]
    facts.update(name=allocator.name, function=allocator.alloc)
    facts["zero_size"] = ZeroSize(facts["zero_size"])
    return Measurement._make(map(facts.get, Measurement._fields))


def built_in(name: str) -> Subject:
    if name not in BUILT_IN:
        raise Error(f"unknown allocator '{name}'; choose from {', '.join(BUILT_IN)}")
    return BUILT_IN[name]


def _experiment(subject: Subject, timeout: float, *, ask_for_zero: bool) -> dict[str, Any]:
    job = {**subject._asdict(), "timeout": timeout, "ask_for_zero": ask_for_zero}
    records, ending = _run_child(job, timeout)
    facts = {key: value for line in records for key, value in json.loads(line).items()}
    if "starting" not in facts:
        raise UnavailableError(subject.name, facts.get("unavailable", f"starting it {ending}"))
    if (step := facts["starting"]) not in facts:
        facts[step] = "crash"
        call = {"zero_size": "size 0", "frees_result": "freeing it"}.get(step, "freeing null")
        facts["detail"] = "; ".join(filter(None, [facts.get("detail"), f"{call} {ending}"]))
    return facts


def _run_child(job: dict[str, Any], timeout: float) -> tuple[list[bytes], str]:
    """The lines that the child recorded, and how it ended."""
    tunables = ":".join(filter(None, [os.environ.get("GLIBC_TUNABLES"), _TUNABLE]))
    with contextlib.ExitStack() as stack:
        records = stack.enter_context(tempfile.TemporaryFile())
        # What a library prints past the pipe's capacity is dropped, so a flood costs nothing.
        printed, printing = os.pipe()
        for end in (printed, printing):
            stack.callback(os.close, end)
            os.set_blocking(end, False)
        starting = child_process(
            [sys.executable, "-I", "-c", _CHILD, json.dumps({**job, "printed": printed}), _ROOT],
            stdin=subprocess.DEVNULL,
            stdout=records,
            stderr=printing,
            pass_fds=[printed],
            env={**os.environ, "GLIBC_TUNABLES": tunables},
        )
        try:
            with starting as child:
                status = child.wait(timeout)
            ending = (
                f"ended the process with status {status}"
                if status >= 0
                else f"killed the process ({signal.strsignal(-status)})"
            )
        except subprocess.TimeoutExpired:
            ending = f"hung for {timeout:g} s"
        with contextlib.suppress(BlockingIOError):
            if words := os.read(printed, 1 << 16).decode(errors="replace").strip():
                ending += f" after printing {words.splitlines()[-1][:200]!r}"
        records.seek(0)
        return records.readlines(), ending
