import json
import shutil

import pytest
from support.tools import INPUTS, MEMREF_CHECK, need, run

from lowering.ir import bindings
from lowering.kernels import Convention, kernel_args
from lowering.report import Error, Status

LAUNCH = (INPUTS / "gpu" / "launch-memref-i32.mlir").read_text()
BARE, NARROW = "use-bare-ptr-memref-call-conv=1", "index-bitwidth=32"
reads_22 = pytest.mark.skipif(bindings.VERSION < 22, reason="19 cannot parse what 22 writes")


def lowered(chip, kernel="", host="", binary=None, text=LAUNCH):
    dialect, chipset = ("rocdl", f"chipset={chip}") if chip[0] == "g" else ("nvvm", "")
    features = "" if chipset else "features=+ptx81"
    passes = [
        f"{dialect}-attach-target{{chip={chip} {features}}}",
        f"gpu.module(convert-gpu-to-{dialect}{{{chipset} {kernel}}})",
        *([] if host is None else [f"gpu-to-llvm{{{host}}}", "reconcile-unrealized-casts"]),
        *([f"gpu-module-to-binary{{format={binary}}}"] if binary else []),
    ]
    pipeline = f"--pass-pipeline=builtin.module({','.join(passes)})"
    return run(need("mlir-opt-22"), pipeline, stdin=text).stdout


def found(report):
    assert not report.undecided
    return [(f.rule, f.severity) for f in report.findings]


MISMATCHES = [
    ("", "", []),
    (BARE, "use-bare-pointers-for-kernels=1", []),
    (BARE, "", [("argument-count", "error")]),
    ("", "use-bare-pointers-for-kernels=1", [("argument-count", "error")]),
    (NARROW, "", [("argument-width", "warning")]),
]


@reads_22
@pytest.mark.parametrize("binary", [None, "isa"])
@pytest.mark.parametrize("chip", ["sm_80", "gfx90a"])
@pytest.mark.parametrize(("kernel", "host", "expected"), MISMATCHES)
def test_host_and_kernel_lowered_apart(chip, binary, kernel, host, expected):
    assert found(kernel_args(lowered(chip, kernel, host, binary), chip)) == expected


@reads_22
@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("", []),
        ("host-bare-ptr-calling-convention=1", [("argument-count", "error")]),
        (NARROW, [("argument-width", "warning")]),
    ],
)
@pytest.mark.parametrize("format", ["isa", "bin", "fatbin"])
def test_the_stock_pipeline(format, option, expected):
    if format != "isa" and not shutil.which("ptxas"):
        pytest.skip("needs the CUDA toolkit")
    flag = f"--gpu-lower-to-nvvm-pipeline=cubin-chip=sm_80 cubin-features=+ptx80 cubin-format={format} {option}"
    assert found(kernel_args(run(need("mlir-opt-22"), flag, stdin=LAUNCH).stdout)) == expected


def test_a_host_that_is_not_lowered_yet():
    text = lowered("sm_80", BARE, None)
    (finding,) = kernel_args(text).findings
    assert "passes 6 arguments, but @k takes 2" in finding.message
    assert "--host-bare-pointers" in str(finding)
    assert found(kernel_args(text, host=Convention(bare_pointers=True))) == []


def test_a_narrow_host_is_an_error():
    (finding,) = kernel_args(LAUNCH, "sm_80", host=Convention(32)).findings
    assert (finding.severity, finding.position.line) == ("error", 13)
    assert "argument 2 in 32 bits, but @k takes 64" in finding.message


def launch_of(*types):
    formal = ", ".join(f"%a{i}: {type}" for i, type in enumerate(types))
    return f"""module attributes {{gpu.container_module}} {{
      gpu.module @m {{ gpu.func @k({formal}) kernel {{ gpu.return }} }}
      func.func @f(%n: index, %bytes: i32{", " * bool(types)}{formal}) {{
        %t = gpu.wait async
        %u = gpu.launch_func async [%t] @m::@k clusters in (%n, %n, %n) blocks in (%n, %n, %n) threads in (%n, %n, %n)
          dynamic_shared_memory_size %bytes {f"args({formal})" if types else ""}
        return
      }}
    }}"""


@pytest.mark.parametrize("chip", ["sm_80", "gfx90a"])
@pytest.mark.parametrize(
    "types",
    [(), ("i8",), ("i1", "i128", "vector<3xf32>"), ("memref<0xf32, 3>", "memref<*xf32>", "index")],
)
def test_small_and_odd_arguments_are_fine(chip, types):
    assert kernel_args(launch_of(*types), chip).status is Status.OK


def test_a_launch_finds_the_kernel_of_its_own_module():
    assert found(kernel_args(launch_of("i8") + launch_of("i64", "i8"), "sm_80")) == []


@pytest.mark.parametrize(
    ("chip", "size", "limit", "over", "noted"),
    [
        ("sm_60", 4096, None, False, False),
        ("sm_60", 4097, None, True, False),
        ("sm_80", 4096, None, False, False),
        ("sm_80", 4097, None, False, True),
        ("sm_90a", 32764, None, False, True),
        ("sm_80", 32765, None, True, False),
        ("sm_80", 4097, 4096, True, False),
        ("gfx90a", 40000, None, False, False),
        ("gfx90a", 4097, 4096, True, False),
    ],
)
def test_limits(chip, size, limit, over, noted):
    report = kernel_args(launch_of(f"!llvm.array<{size} x i8>"), chip, limit=limit)
    assert (found(report), len(report.notes)) == ([("segment-size", "error")] * over, noted)


def test_old_ptx_keeps_the_small_limit():
    text = launch_of("!llvm.array<5000 x i8>")
    target = '@m [#nvvm.target<chip = "sm_80", features = "+ptx80">] {'
    assert found(kernel_args(text.replace("@m {", target))) == [("segment-size", "error")]


def test_what_nvptx_cannot_compile():
    text = launch_of("!llvm.struct<()>", "i24")
    assert found(kernel_args(text, "gfx90a")) == []
    report = kernel_args(text, "sm_80")
    assert found(report) == [("empty-argument", "error")]
    assert ".u24" in report.notes[0].message


def with_binary(object):
    module = "gpu.module @m { gpu.func @k(%a0: i64) kernel { gpu.return } }"
    return launch_of("i64").replace(module, f"gpu.binary @m [#gpu.object<{object}>]")


@pytest.mark.parametrize(
    "payload", ["BC\\C0\\DE", "\\7FELF\\02\\01", "P\\EDU\\BA", "", ".entry k(.param x)"]
)
def test_an_unreadable_binary_is_undecided(payload):
    report = kernel_args(with_binary(f'#nvvm.target, "{payload}"'), "sm_80")
    assert (report.status, len(report.undecided)) == (Status.UNDECIDED, 2)


@reads_22
def test_the_kernel_table_of_a_code_object():
    table = 'kernels = <[#gpu.kernel_metadata<"k", !llvm.func<void (i32)>>]>'
    report = kernel_args(with_binary(f'#rocdl.target<chip = "gfx90a">, {table}, bin = "\\7FELF"'))
    assert found(report) == [("argument-width", "warning")]


@pytest.mark.parametrize("type", ["tensor<4xf32>", "vector<[4]xf32>", "memref<?xf32>"])
def test_an_argument_without_a_layout_is_undecided(type):
    report = kernel_args(launch_of(type), "sm_80", kernel=Convention(bare_pointers=True))
    assert (report.status, report.kernels) == (Status.UNDECIDED, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "names no target"),
        ({"target": "x86"}, "unknown target 'x86'"),
        ({"target": "sm_80", "host": Convention(0)}, "index-bitwidth"),
        ({"target": "gfx90a", "code_object_version": 3}, "4, 5 or 6"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(Error, match=message):
        kernel_args(LAUNCH, **options)


def test_the_command():
    command = [MEMREF_CHECK, "kernel-args", "--target=gfx90a"]
    done = run(*command, "--format=json", INPUTS / "gpu" / "karg-i8-i64-i16.mlir")
    (kernel,) = json.loads(done.stdout)["kernels"]
    assert [(arg["offset"], arg["size"]) for arg in kernel["args"]] == [(0, 1), (8, 8), (16, 2)]
    assert (kernel["name"], kernel["segment"], kernel["optimized_segment"]) == ("k", 280, 20)
    done = run(*command, "--format=sarif", "--kernel-bare-pointers", "-", stdin=LAUNCH, status=1)
    assert json.loads(done.stdout)["runs"][0]["results"][0]["ruleId"] == "argument-count"
    assert ":5:" in run(*command, "-", stdin=LAUNCH[:170], status=2).stderr
