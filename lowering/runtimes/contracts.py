"""What each runtime is known to do with an empty request: one table, for `probe` and `lint`."""

from __future__ import annotations

import enum
from typing import NamedTuple


class ZeroSize(enum.StrEnum):
    """What a request for 0 bytes gives."""

    UNIQUE = "unique"
    NULL = "null"
    # An address that another live block has too.
    SHARED = "shared"
    ERROR = "error"
    CRASH = "crash"


class Request(NamedTuple):
    """One allocation function, and its answer to size 0."""

    function: str
    zero_size: ZeroSize
    error: str | None = None


class Contract(NamedTuple):
    """A runtime's promises. `None` stands for what its makers leave unsaid."""

    name: str
    request: Request
    frees_null: bool | None
    # A host allocator can stand behind `memref.alloc`; the others serve only `gpu.alloc`.
    on_host: bool = False
    # What `gpu.alloc host_shared` calls, where that is another function.
    host_shared: Request | None = None
    accepts_zero_grid: bool | None = None

    @property
    def policy(self) -> str:
        return policy_for(self.request.zero_size, can_free=bool(self.frees_null))


def policy_for(zero_size: ZeroSize, *, can_free: bool) -> str:
    """The `--zero-size` policy for an allocator; `can_free` is about its answer to size 0."""
    return "exact" if can_free and zero_size in (ZeroSize.UNIQUE, ZeroSize.NULL) else "promote"


_UNIQUE, _NULL, _ERROR = ZeroSize.UNIQUE, ZeroSize.NULL, ZeroSize.ERROR

CONTRACTS = {
    contract.name: contract
    for contract in [
        # ISO C also allows null, but glibc, musl, jemalloc, mimalloc and tcmalloc all allocate.
        Contract("libc", Request("malloc", _UNIQUE), frees_null=True, on_host=True),
        Contract(
            "cuda-driver",
            Request("cuMemAlloc", _ERROR, "CUDA_ERROR_INVALID_VALUE"),
            frees_null=None,
            host_shared=Request("cuMemAllocManaged", _ERROR, "CUDA_ERROR_INVALID_VALUE"),
            accepts_zero_grid=False,
        ),
        Contract(
            "cuda",
            Request("cudaMalloc", _NULL),
            frees_null=True,
            host_shared=Request("cudaMallocManaged", _ERROR, "cudaErrorInvalidValue"),
            accepts_zero_grid=False,
        ),
        Contract(
            "hip",
            Request("hipMalloc", _NULL),
            frees_null=True,
            host_shared=Request("hipMallocManaged", _ERROR, "hipErrorInvalidValue"),
            accepts_zero_grid=False,
        ),
        Contract(
            "sycl",
            Request("sycl::malloc_device", _NULL),
            frees_null=True,
            host_shared=Request("sycl::malloc_shared", _NULL),
        ),
        Contract(
            "level-zero",
            Request("zeMemAllocDevice", _ERROR, "ZE_RESULT_ERROR_UNSUPPORTED_SIZE"),
            frees_null=False,
            host_shared=Request("zeMemAllocShared", _ERROR, "ZE_RESULT_ERROR_UNSUPPORTED_SIZE"),
        ),
        Contract(
            "opencl",
            Request("clCreateBuffer", _ERROR, "CL_INVALID_BUFFER_SIZE"),
            frees_null=False,
            host_shared=Request("clSVMAlloc", _NULL),
            accepts_zero_grid=True,
        ),
        Contract("openmp", Request("omp_alloc", _NULL), frees_null=True, on_host=True),
    ]
}
