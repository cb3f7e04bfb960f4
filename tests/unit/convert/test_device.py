"""Host programs against stand-in GPU runtimes, each with its own way of handling size 0."""

import functools
import os

import pytest
from support import native
from support.tools import INPUTS, need, run, run_jit

import lowering
from lowering import Options
from lowering.ir import bindings

HOSTS = ["host-empty-static", "host-empty-then-live", "host-sync-alloc"]
QUIRKS = [
    "refuses-zero",
    "refuses-null-free",
    "refuses-empty-copy",
    "returns-null",
    "bump",
    "libomp",
]


def run_on(module, quirk):
    library = native.compiled("device_runtime.c", "-shared")
    return run_jit(module, libraries=[library], status=None, env={**os.environ, "QUIRK": quirk})


def host(name):
    return (INPUTS / "gpu" / f"{name}.mlir").read_text()


@pytest.mark.parametrize("policy", [None, "null"])
@pytest.mark.parametrize("name", HOSTS)
def test_empty_buffers_work_on_every_runtime(name, policy):
    module = lowering.lower(host(name), Options(zero_size=policy), emit="llvm-dialect")
    assert {quirk: run_on(module, quirk).returncode for quirk in QUIRKS} == dict.fromkeys(QUIRKS, 0)


@pytest.mark.parametrize(
    ("name", "quirk", "breach"),
    [
        ("host-empty-static", "refuses-zero", "size 0 refused"),
        ("host-empty-static", "refuses-null-free", "null freed"),
        ("host-empty-static", "refuses-empty-copy", "empty copy or fill refused"),
        ("host-empty-then-live", "bump", "access outside every live block"),
    ],
)
def test_mlir_22_fails_on_them(name, quirk, breach):
    module = run(
        need("mlir-opt-22"), "--gpu-to-llvm", "--reconcile-unrealized-casts", stdin=host(name)
    ).stdout
    assert breach in run_on(module, quirk).stderr


@pytest.mark.parametrize("name", HOSTS)
def test_output_composes_with_mlir_opt(name):
    passes = "--gpu-to-llvm", "--reconcile-unrealized-casts"
    module = run(need("mlir-opt-22"), *passes, stdin=lowering.lower(host(name))).stdout
    assert run_on(module, "refuses-zero").returncode == 0


@functools.cache
def build(body, options=None):
    return native.build(
        native.program(body), options, objects=[native.compiled("device_runtime.c")]
    )


def logged(body, options=None):
    return run(build(body, options), env={**os.environ, "LOG": "1", "QUIRK": "refuses-empty-copy"})


@pytest.mark.parametrize("width", [64, 32])
def test_fill_and_copy_of_any_width_and_layout(width):
    body, expected = "", []
    for element in ["i1", "i8", "i12", "f16", "i24", "f32", "f64", "i96", "index"]:
        whole, part = f"memref<3x7x{element}>", f"memref<?x?x{element}, strided<[7, ?], offset: 1>>"
        dense = f"memref<?x?x{element}>"
        point = ".0" * (element[0] == "f")
        for rows, columns, step in [(3, 5, 1), (2, 3, 2), (2, 0, 1)]:
            expected += [
                int(r < rows and c in range(1, 1 + columns * step, step))
                for r in range(3)
                for c in range(7)
            ]
            body += f"""scf.execute_region {{
              %zero = arith.constant 0{point} : {element}
              %one = arith.constant 1{point} : {element}
              %device = gpu.alloc () : {whole}
              gpu.memset %device, %zero : {whole}, {element}
              %ones = gpu.alloc host_shared (%n{rows}, %n{columns}) : {dense}
              gpu.memset %ones, %one : {dense}, {element}
              %part = memref.subview %device[0, 1] [%n{rows}, %n{columns}] [1, %c{step}] : {whole} to {part}
              gpu.memcpy %part, %ones : {part}, {dense}
              gpu.memset %part, %one : {part}, {element}
              %host = memref.alloca() : {whole}
              gpu.memcpy %host, %device : {whole}, {whole}
              gpu.dealloc %device : {whole}
              gpu.dealloc %ones : {dense}
              scf.for %r = %c0 to %c3 step %c1 {{ scf.for %c = %c0 to %c7 step %c1 {{
                %v = memref.load %host[%r, %c] : {whole}
                {native.show("%v", element)}
              }} }}
              scf.yield
            }}
            """
    output = run(
        build(body, Options(index_bitwidth=width)),
        env={**os.environ, "QUIRK": "refuses-empty-copy"},
    )
    assert list(map(int, output.stdout.split())) == expected


def test_streams_are_joined_and_outlive_their_last_use():
    body = """
      %t0 = gpu.wait async
      %a, %t1 = gpu.alloc async [%t0] (%n2) : memref<?xi32>
      %b, %t2 = gpu.alloc async (%n2) : memref<?xi32>
      %t3 = gpu.memcpy async [%t1, %t2] %a, %b : memref<?xi32>, memref<?xi32>
      gpu.wait [%t1, %t0, %t2]
      %t4 = scf.for %i = %c0 to %n2 step %c1 iter_args(%t = %t3) -> !gpu.async.token {
        %next = gpu.memcpy async [%t] %b, %a : memref<?xi32>, memref<?xi32>
        scf.yield %next : !gpu.async.token
      }
      gpu.wait [%t4]
      %t5 = gpu.dealloc async [%t1] %a : memref<?xi32>
      gpu.wait [%t5]
      gpu.dealloc [%t4] %b : memref<?xi32>
    """
    # Only the stream that passes through the loop is left open.
    assert logged(body).stdout == "alloc(8) alloc(8) copy(8) copy(8) copy(8) free free open=1 "


def test_trace_reports_a_skipped_copy():
    body = """
      %a = memref.alloca(%n0) : memref<?xi32>
      gpu.memcpy %a, %a : memref<?xi32>, memref<?xi32>
    """
    done = logged(body, Options(trace_zero_size=True))
    assert done.stdout == "open=0 "
    assert done.stderr.endswith(":7: empty buffer: skipping the device copy\n")


def test_a_token_that_crosses_a_branch_is_still_a_stream():
    body = """
      %m, %t = gpu.alloc async () : memref<4xf32>
      cf.br ^next(%t : !gpu.async.token)
    ^next(%carried: !gpu.async.token):
      %freed = gpu.dealloc async [%carried] %m : memref<4xf32>
      gpu.wait [%freed]
    """
    assert logged(body).stdout == "alloc(16) free open=1 "


@pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19 converts no vector ops in kernels")
def test_a_kernel_with_a_loop_buffer_and_workgroup_vectors_compiles():
    tile = "memref<8xf32, #gpu.address_space<workgroup>>"
    text = f"""gpu.module @device {{
      gpu.func @kernel(%n: index, %out: memref<?xf32>) workgroup(%tile: {tile}) kernel {{
        scf.for %i = %n to %n step %n {{
          %own = memref.alloca() : memref<8xf32>
          %v = vector.load %tile[%i] : {tile}, vector<4xf32>
          vector.store %v, %own[%i] : memref<8xf32>, vector<4xf32>
          %x = memref.load %own[%n] : memref<8xf32>
          memref.store %x, %out[%i] : memref<?xf32>
        }}
        gpu.return
      }}
    }}"""
    assert ".entry kernel" in lowering.lower(text, emit="llvm-dialect")
