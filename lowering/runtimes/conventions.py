"""How to start and call each kind of allocator through ctypes. Runs only in a probe's child."""

from __future__ import annotations

import ctypes
import errno
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, NamedTuple


class RefusedError(Exception):
    """A call that reported failure."""


class Allocator(NamedTuple):
    """Both functions raise `RefusedError`. Null is 0."""

    allocate: Callable[[int], int]
    free: Callable[[int], None]
    # An OpenCL buffer is a handle, whose alignment says nothing.
    gives_addresses: bool = True
    # MLIR's wrappers have no result for failure: they print it.
    prints_errors: bool = False


def _check(function: Any, status: int) -> None:
    if status:
        raise RefusedError(f"{function.__name__} gave status {status}")


def _call(function: Any, *arguments: object) -> None:
    _check(function, function(*arguments))


def _create(function: Any, *arguments: object) -> int:
    """Call an OpenCL function that returns an object and stores its status."""
    status = c_int()
    function.restype = c_void_p
    handle = function(*arguments, byref(status))
    _check(function, status.value)
    return handle or 0


def _returning_pointer(
    alloc: Any,
    free: Any,
    alloc_arguments: Callable[[c_size_t], tuple[object, ...]],
    free_arguments: Callable[[c_void_p], tuple[object, ...]],
) -> Allocator:
    alloc.restype, free.restype = c_void_p, None

    def allocate(size: int) -> int:
        ctypes.set_errno(0)
        address = alloc(*alloc_arguments(c_size_t(size)))
        # Any other value may be left over from a system call that does not matter.
        if not address and (code := ctypes.get_errno()) in (errno.EINVAL, errno.ENOMEM):
            raise RefusedError(f"{alloc.__name__} set errno to {errno.errorcode[code]}")
        return address or 0

    return Allocator(allocate, lambda address: free(*free_arguments(c_void_p(address))))


def _malloc(library: Any, alloc: Any, free: Any) -> Allocator:
    return _returning_pointer(alloc, free, lambda size: (size,), lambda pointer: (pointer,))


def _status(library: Any, alloc: Any, free: Any) -> Allocator:
    def allocate(size: int) -> int:
        pointer = c_void_p()
        _call(alloc, byref(pointer), c_size_t(size))
        return pointer.value or 0

    return Allocator(allocate, lambda address: _call(free, c_void_p(address)))


def _cuda_driver(library: Any, alloc: Any, free: Any) -> Allocator:
    device, context = c_int(), c_void_p()
    _call(library.cuInit, c_uint(0))
    _call(library.cuDeviceGet, byref(device), 0)
    _call(library.cuDevicePrimaryCtxRetain, byref(context), device)
    _call(library.cuCtxSetCurrent, context)
    return _status(library, alloc, free)


def _mgpu(library: Any, alloc: Any, free: Any) -> Allocator:
    stream = c_void_p()
    # The SYCL and Level Zero wrappers allocate through their stream.
    if hasattr(library, "mgpuStreamCreate"):
        library.mgpuStreamCreate.restype = c_void_p
        stream.value = library.mgpuStreamCreate()
    return _returning_pointer(
        alloc, free, lambda size: (size, stream, 0), lambda pointer: (pointer, stream)
    )._replace(prints_errors=True)


def _openmp(library: Any, alloc: Any, free: Any) -> Allocator:
    library.omp_get_default_allocator.restype = c_void_p
    handle = c_void_p(library.omp_get_default_allocator())
    return _returning_pointer(
        alloc, free, lambda size: (size, handle), lambda pointer: (pointer, handle)
    )


def _openmp_target(library: Any, alloc: Any, free: Any) -> Allocator:
    # LLVM's runtime is otherwise started by code that the compiler adds to a program.
    for start in ("__tgt_rtl_init", "__tgt_init_all_rtls"):
        if hasattr(library, start):
            library[start]()
    # Device 0 is the first accelerator, or the host where there is none.
    return _returning_pointer(alloc, free, lambda size: (size, 0), lambda pointer: (pointer, 0))


_CL_DEVICE_TYPE_ALL = c_uint64(0xFFFFFFFF)
_CL_MEM_READ_WRITE = c_uint64(1)


def _opencl_context(library: Any) -> c_void_p:
    platforms, count, device = (c_void_p * 16)(), c_uint(), c_void_p()
    _call(library.clGetPlatformIDs, len(platforms), platforms, byref(count))
    for platform in platforms[: count.value]:
        query = (c_void_p(platform), _CL_DEVICE_TYPE_ALL, 1, byref(device), None)
        if library.clGetDeviceIDs(*query) == 0:
            return c_void_p(_create(library.clCreateContext, None, 1, byref(device), None, None))
    raise RefusedError("no OpenCL platform has a device")


def _opencl(library: Any, alloc: Any, free: Any) -> Allocator:
    context = _opencl_context(library)
    return Allocator(
        lambda size: _create(alloc, context, _CL_MEM_READ_WRITE, c_size_t(size), None),
        lambda handle: _call(free, c_void_p(handle)),
        gives_addresses=False,
    )


def _opencl_svm(library: Any, alloc: Any, free: Any) -> Allocator:
    context = _opencl_context(library)
    return _returning_pointer(
        alloc,
        free,
        lambda size: (context, _CL_MEM_READ_WRITE, size, 0),
        lambda pointer: (context, pointer),
    )


CONVENTIONS: dict[str, Callable[[Any, Any, Any], Allocator]] = {
    "malloc": _malloc,
    "status": _status,
    "mgpu": _mgpu,
    "cuda-driver": _cuda_driver,
    "openmp": _openmp,
    "openmp-target": _openmp_target,
    "opencl": _opencl,
    "opencl-svm": _opencl_svm,
}
