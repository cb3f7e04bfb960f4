"""Verdicts on real lowerings, through every pipeline and in both modes."""

import math
import random
import re

import pytest
from support.tools import FINISH, INPUTS, MEMREF_OPT, need

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Status, Verdict
from lowering.verify import Options, Tool, verify_pair, verify_tool

CONVERT = ["--finalize-memref-to-llvm"]
CLEAN = ["--canonicalize", "--cse"]
PIPELINES = {
    "converted": CONVERT,
    "located": [*CONVERT, "--mlir-print-debuginfo"],
    "lowered": [*CONVERT, *FINISH],
    "cleaned": [*CONVERT, *FINISH, *CLEAN, "--strip-debuginfo"],
    "inlined": [*CONVERT, *FINISH, "--inline", *CLEAN],
}
FORWARD = Options(assume=frozenset(["nonnegative-strides"]))
CPU_CORPUS = [path for path in sorted((INPUTS / "corpus").iterdir()) if "gpu" not in path.name]
needs_22 = pytest.mark.skipif(bindings.VERSION < 22, reason="reads MLIR 22's output")


def check(source, command, mode="tool", options=FORWARD):
    source = source if isinstance(source, Source) else Source(source)
    tool = Tool([command[0] if "/" in command[0] else need(command[0]), *command[1:]])
    if mode == "tool":
        return verify_tool(source, tool, options)
    return verify_pair(source, Source(tool.run(source.data).output, "after.mlir"), options)


def faults(report):
    """What is not proved, by line."""
    assert report.sites
    sites = (site for site in report.sites if site.verdict is not Verdict.PROVED)
    return {site.position.line: (site.kind or site.verdict).value for site in sites}


def empty_allocations(source):
    """The lines that allocate a type with a static zero, which MLIR 19 skips.

    It gives a `memref<0xi1>` one byte of the heap, and an empty buffer may have that.
    """
    pattern = r"memref\.alloca?\(.*[<x]0x(?!i1>)"
    return {n: "oversized" for n, line in enumerate(source.lines, 1) if re.search(pattern, line)}


@needs_22
@pytest.mark.parametrize("mode", ["tool", "pair"])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_mlir_22_is_proved_on_the_corpus(pipeline, mode):
    for path in CPU_CORPUS:
        assert (
            faults(check(Source.read(path), ["mlir-opt-22", *PIPELINES[pipeline]], mode)) == {}
        ), path


@pytest.mark.parametrize("mode", ["tool", "pair"])
@pytest.mark.parametrize("pipeline", ["converted", "located", "cleaned"])
def test_mlir_19_is_refuted_exactly_on_empty_allocations(pipeline, mode):
    for path in CPU_CORPUS:
        source = Source.read(path)
        report = check(source, ["mlir-opt-19", *PIPELINES[pipeline]], mode)
        assert faults(report) == empty_allocations(source), path


@pytest.mark.parametrize("version", [17, 19, 20, 21, 22])
def test_random_shapes(version):
    if version > bindings.VERSION:
        pytest.skip(f"reads MLIR {version}'s output")
    chance, lines, wrong = random.Random(version), [], {}
    for line in range(1, 151):
        shape = [chance.choice([None, 0, 1, 2, 3, 17]) for _ in range(chance.randint(0, 4))]
        type = "".join(f"{'?' if size is None else size}x" for size in shape)
        type += chance.choice(["f32", "i1", "i24", "f64", "vector<3xf32>", "complex<f64>"])
        sizes = ", ".join(f"%n{k}" for k, size in enumerate(shape) if size is None)
        op = chance.choice(["alloc", "alloca"])
        aligned = chance.choice(["", "{alignment = 64}"])
        lines.append(
            f"func.func @f{line}(%n0: index, %n1: index, %n2: index, %n3: index) "
            f"{{ %m = memref.{op}({sizes}) {aligned} : memref<{type}> return }}"
        )
        if version <= 19 and math.prod(1 if size is None else size for size in shape) == 0:
            wrong[line] = "oversized"
            if op == "alloc" and type.endswith("xi1") and set(shape) <= {0, 1}:
                del wrong[line]
    assert faults(check("\n".join(lines), [f"mlir-opt-{version}", *CONVERT])) == wrong


@pytest.mark.parametrize("version", [17, 20, 21])
def test_other_versions_are_read_and_judged(version):
    if version > bindings.VERSION:
        pytest.skip(f"reads MLIR {version}'s output")
    source = Source.read(INPUTS / "corpus" / "reduce_empty_axis.mlir")
    report = check(source, [f"mlir-opt-{version}", *CONVERT, *FINISH])
    assert faults(report) == (empty_allocations(source) if version == 17 else {})


def case(name):
    source = Source.read(INPUTS / "cases" / f"{name}.mlir")
    options = re.search(rb"OPTIONS: (\S+)", source.data)
    return source, f"--finalize-memref-to-llvm={options[1].decode() if options else ''}"


@needs_22
@pytest.mark.parametrize(
    ("name", "op", "kind"),
    [
        ("negative-stride-nuw", "memref.store", "poison"),
        ("index32-aligned-alloc-ptr-trunc", "memref.alloc", "descriptor"),
        ("alloc-static-overflow64", "memref.alloc", "overflow"),
        ("reshape-ranked-i32-shape", "memref.reshape", "invalid-output"),
        ("alloc-strided-layout", "memref.alloc", "not-lowered"),
    ],
)
@pytest.mark.parametrize("mode", ["tool", "pair"])
def test_faults_of_mlir_22(name, op, kind, mode):
    source, flag = case(name)
    (site,) = (site for site in check(source, ["mlir-opt-22", flag], mode).sites if site.kind)
    assert (site.op, site.kind.value) == (op, kind)


@needs_22
@pytest.mark.parametrize("mode", ["tool", "pair"])
def test_a_reshape_that_loads_i64_from_i32(mode):
    source = """func.func @f(%m: memref<?xf32>, %s: memref<?xi32>) -> memref<*xf32> {
      %r = memref.reshape %m(%s) : (memref<?xf32>, memref<?xi32>) -> memref<*xf32>
      return %r : memref<*xf32>
    }"""
    (site,) = check(source, ["mlir-opt-22", *CONVERT], mode).sites
    assert (site.verdict, site.expected, site.actual) == (Verdict.REFUTED, 32, 64)
    assert check(source.replace("i32", "i64"), ["mlir-opt-22", *CONVERT], mode).status == Status.OK


@needs_22
def test_nuw_on_dynamic_strides_is_one_finding():
    report = check(
        Source.read(INPUTS / "corpus" / "softmax_heads.mlir"),
        ["mlir-opt-22", *CONVERT],
        options=None,
    )
    (group,) = report.groups()
    assert len(group) > 1 and min(group[0].counterexample.values()) < 0
    assert "nuw" in group[0].lowered[0]


@needs_22
@pytest.mark.parametrize("mode", ["tool", "pair"])
def test_memref_opt_is_proved_on_all_samples(mode):
    from lowering import lower
    from lowering.convert.options import Options as Lowering
    from lowering.verify import FunctionTool

    paths = [
        *(INPUTS / "corpus").iterdir(),
        *(INPUTS / "cases").iterdir(),
        *(INPUTS / "gpu").glob("host*"),
    ]
    for path in sorted([*paths, INPUTS / "verify" / "control-flow.mlir"]):
        source = Source.read(path)
        settings = (
            Lowering(index_bitwidth=32) if b"index-bitwidth=32" in source.data else Lowering()
        )
        if mode == "tool":
            report = verify_tool(source, FunctionTool(lambda text, s=settings: lower(text, s)))
        elif "static-overflow" not in path.name:
            report = verify_pair(source, Source(lower(source.data.decode(), settings)))
        assert faults(report) == {}, path


@pytest.mark.parametrize("policy", ["exact", "promote", "null"])
@pytest.mark.parametrize("mode", ["tool", "pair"])
def test_zero_size_policies(policy, mode):
    source = Source.read(INPUTS / "verify" / "device.mlir")
    report = check(source, [MEMREF_OPT, f"--zero-size={policy}", "--trace-zero-size"], mode, None)
    assert faults(report) == {}
    assert {"gpu.alloc", "gpu.dealloc", "gpu.memcpy", "gpu.memset"} < {
        site.op for site in report.sites
    }


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (r"call @mgpuMemFree\((%\w+), %\w+\) : \(!llvm.ptr, ", r"call @free(\1) : (", "free"),
        (r"constant\(1 : i8\)", "constant(0 : i8)", "descriptor"),
        (r"(call @mgpuMemcpy\()(%\w+), (%\w+)", r"\1\3, \2", "copy"),
        ('"slt"', '"sle"', "copy"),
    ],
)
def test_faults_in_device_code(old, new, kind):
    source = Source.read(INPUTS / "verify" / "device.mlir")
    right = Tool([MEMREF_OPT]).run(source.data).output.decode()
    wrong = re.sub(old, new, right)
    assert wrong != right
    assert kind in faults(verify_pair(source, Source(wrong))).values()


@needs_22
@pytest.mark.parametrize("mode", ["tool", "pair"])
@pytest.mark.parametrize("flags", [[], [*CLEAN, "--inline"]])
def test_control_flow_and_other_dialects(flags, mode):
    prepare = ["--convert-linalg-to-loops", "--lower-affine", "--convert-scf-to-cf"]
    command = ["mlir-opt-22", *prepare, *CONVERT, *FINISH, *flags]
    source = Source.read(INPUTS / "verify" / "control-flow.mlir")
    (left,) = (n for n, line in enumerate(source.lines, 1) if "generic_atomic_rmw" in line)
    assert faults(check(source, command, mode)) == {left: "not-lowered"}


BARE = """func.func @f(%m: memref<4x8xf32>, %i: index, %n: index) -> f32 {
  %t = memref.alloc(%n) {alignment = 64} : memref<?xf32>
  %v = memref.load %m[%i, %i] : memref<4x8xf32>
  memref.store %v, %t[%i] : memref<?xf32>
  memref.dealloc %t : memref<?xf32>
  return %v : f32
}"""


@pytest.mark.parametrize("mode", ["tool", "pair"])
@pytest.mark.parametrize("source", [BARE, BARE.replace("?", "9").replace("alloc(%n)", "alloc()")])
def test_bare_pointers(source, mode):
    bare = "--convert-func-to-llvm=use-bare-ptr-memref-call-conv"
    command = [f"mlir-opt-{bindings.VERSION}", *CONVERT, bare, "--reconcile-unrealized-casts"]
    assert faults(check(source, command, mode)) == {}


@pytest.mark.parametrize("mode", ["tool", "pair"])
def test_the_index_width_is_inferred(mode):
    passes = (f"--{name}-to-llvm=index-bitwidth=32" for name in ("finalize-memref", "convert-func"))
    command = [f"mlir-opt-{bindings.VERSION}", *passes, "--reconcile-unrealized-casts", *CLEAN]
    report = check(BARE.replace("{alignment = 64}", ""), command, mode)
    assert (faults(report), report.index_width) == ({}, 32)
    assert faults(check(BARE, command, mode))[2] == "descriptor"


def test_unknown_dialects_do_no_harm():
    source = """func.func @f() {
      %n = "my.size"() : () -> index
      "my.loop"() ({
      ^bb0(%i: index):
        %m = memref.alloca(%n) {my.tag} : memref<?x0xf32>
        %k = memref.alloca(%i) : memref<?xf32>
        "my.use"(%m, %k) : (memref<?x0xf32>, memref<?xf32>) -> ()
        "my.end"() : () -> ()
      }) : () -> ()
      return
    }"""
    command = ["mlir-opt-19", "--allow-unregistered-dialect", *CONVERT]
    assert faults(check(source, command)) == {5: "oversized"}
    assert faults(check(source, command, "pair")) == {5: "oversized"}
    assert faults(check(source.replace("my.tag", "tag").replace("x0x", "x2x"), command)) == {
        5: "unsupported"
    }


def test_assumptions_that_nothing_satisfies_prove_nothing():
    source = """func.func @f(%m: memref<0xf32>, %i: index) -> f32 {
      %v = memref.load %m[%i] : memref<0xf32>
      return %v : f32
    }"""
    right = Tool([need("mlir-opt-19"), *CONVERT]).run(source.encode()).output.decode()
    assert verify_pair(Source(source), Source(right)).status == Status.OK
    wrong = right.replace("!llvm.ptr, f32", "!llvm.ptr, f64")
    assert faults(verify_pair(Source(source), Source(wrong))) == {2: "unknown"}


def test_the_site_that_builds_a_wrong_descriptor_is_blamed():
    source = """func.func @f(%n: index, %i: index, %v: f32) {
      %m = memref.alloc(%n, %n) : memref<?x?xf32>
      %t = memref.transpose %m (a, b) -> (b, a) : memref<?x?xf32> to memref<?x?xf32, strided<[1, ?]>>
      %c = memref.cast %t : memref<?x?xf32, strided<[1, ?]>> to memref<?x?xf32, strided<[?, ?]>>
      memref.store %v, %c[%i, %i] : memref<?x?xf32, strided<[?, ?]>>
      return
    }"""
    right = Tool([need("mlir-opt-19"), *CONVERT]).run(source.encode()).output.decode()
    wrong = re.sub(r"insertvalue %\w+(, %\w+\[4, 0\])", r"insertvalue %0\1", right, count=1)
    assert faults(verify_pair(Source(source), Source(wrong))) == {2: "descriptor"}


def test_a_large_module_is_shared_between_processes():
    lines = [
        f"func.func @f{n}() {{ %m = memref.alloca() : memref<{n % 100}x2xi8> return }}"
        for n in range(900)
    ]
    reports = [
        check("\n".join(lines), ["mlir-opt-19", *CONVERT], options=Options(jobs=n)) for n in (1, 2)
    ]
    assert faults(reports[0]) == dict.fromkeys(range(1, 900, 100), "oversized")
    assert reports[0] == reports[1]


@pytest.mark.parametrize("flags", [[], CLEAN])
def test_padding_stays_when_clean_up_removes_an_unused_pointer(flags):
    source = """func.func @f(%n: index) {
      %m = memref.alloc(%n) {alignment = 64} : memref<?xf32>
      memref.dealloc %m : memref<?xf32>
      return
    }"""
    right = Tool([need("mlir-opt-19"), *CONVERT, *flags]).run(source.encode()).output.decode()
    assert faults(verify_pair(Source(source), Source(right))) == {}
    assert (
        faults(verify_pair(Source(source), Source(right.replace("(64 :", "(65 :", 1))))[2]
        != "unknown"
    )


def test_a_wrong_value_from_an_inlined_function_is_not_proved():
    source = """func.func private @g(%m: memref<?x?xf32>) -> index {
      %c1 = arith.constant 1 : index
      %d = memref.dim %m, %c1 : memref<?x?xf32>
      return %d : index
    }
    func.func @f(%m: memref<?x?xf32>) -> index {
      %d = call @g(%m) : (memref<?x?xf32>) -> index
      return %d : index
    }"""
    right = Tool([need("mlir-opt-19"), "--inline", *CONVERT]).run(source.encode()).output.decode()
    assert faults(verify_pair(Source(source), Source(right))) == {}
    assert faults(verify_pair(Source(source), Source(right.replace("[3, 1]", "[3, 0]")))) == {
        3: "unknown"
    }


STORE = """func.func @f(%m: memref<?xf32>, %i: index, %v: f32) {
  memref.store %v, %m[%i] : memref<?xf32>
  return
}"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("llvm.return", "llvm.store %arg6, %arg1 : f32, !llvm.ptr\nllvm.return", "address"),
        (r".*(llvm.store|call @__memref_check_0).*", "", "unknown"),
    ],
)
def test_faults_outside_the_markers(old, new, expected):
    from lowering.verify import FunctionTool

    tool = Tool([need("mlir-opt-19"), *CONVERT, *FINISH])
    wrong = FunctionTool(lambda text: re.sub(old, new, tool.run(text.encode()).output.decode()))
    assert faults(verify_tool(Source(STORE), wrong)) == {2: expected}


def test_c_wrappers():
    command = ["mlir-opt-19", "--llvm-request-c-wrappers", *CONVERT, *FINISH]
    assert faults(check(STORE, command)) == {}


@pytest.mark.parametrize(
    "flagged",
    [
        r"\1 overflow<nuw> :",
        r"\1\n overflow<nuw> :",
        r"\1 // :\n overflow<nuw> :",
        # The location is that of an op with no flag.
        r'%z = llvm.mul %arg5, %arg5 : i64\n\1 overflow<nuw> : i64 loc("-":LINE:6) //',
    ],
    ids=["plain", "next line", "comment", "location"],
)
def test_a_flag_is_seen_however_it_is_written(flagged):
    source = STORE.replace("?xf32", "?xf32, strided<[-1], offset: ?>")
    tool = Tool([need("mlir-opt-19"), *CONVERT, *FINISH])
    right = re.sub(r"(?m)^ +", "", tool.run(source.encode()).output.decode())
    line = right[: right.index("llvm.mul")].count("\n") + 1
    wrong = re.sub(r"(%\w+ = llvm.mul [^:]*):", flagged.replace("LINE", str(line)), right)
    assert faults(verify_pair(Source(source), Source(right))) == {}
    assert faults(verify_pair(Source(source), Source(wrong))) == {2: "poison"}


STRIDED = "strided<[?, ?, ?, ?], offset: ?>"
SCALABLE = f"memref<15x?x17x?xvector<[4]xf32>, {STRIDED}>"
NESTED = "memref<?x10x6x5xmemref<?xf32>"
HARD = {
    "scalable allocation": f"memref.alloc(%a, %b)[%c, %d, %e, %f, %g] : {SCALABLE}",
    "scalable load": f"memref.load %scalable[%a, %b, %c, %d] : {SCALABLE}",
    "memref elements": f"""%0 = memref.alloca(%a) : {NESTED}>
        memref.copy %nested, %0 : {NESTED}, {STRIDED}> to {NESTED}>""",
    "chain": """%0 = memref.alloca(%a, %b, %c) : memref<?x?x13x?xf32>
        %1 = memref.expand_shape %0 [[0, 1], [2], [3], [4]] output_shape [%d, %e, %f, 13, %g]
          : memref<?x?x13x?xf32> into memref<?x?x?x13x?xf32>
        memref.load %1[%i, %j, %k, %l, %m] : memref<?x?x?x13x?xf32>""",
}


@pytest.mark.parametrize("name", HARD)
def test_hard_obligations_need_no_z3(name, monkeypatch):
    monkeypatch.setattr("lowering.smt.smtlib.Script.solve", lambda *_: True)
    indices = ", ".join(f"%{letter}: index" for letter in "abcdefgijklm")
    arguments = f"%scalable: {SCALABLE}, %nested: {NESTED}, {STRIDED}>, {indices}"
    source = f"func.func @f({arguments}) {{\n{HARD[name]}\nreturn\n}}"
    assert faults(check(source, [MEMREF_OPT], options=Options(isolate_failures=False))) == {}


SCALED = """func.func @f(%m: memref<?x?xf32>, %v: memref<?xf32>, %i: index, %c: i1) -> index {
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m
    : memref<?x?xf32> -> memref<f32>, index, index, index, index, index
  cf.cond_br %c, ^scale, ^done(%i : index)
^scale:
  %at = affine.apply affine_map<()[i, stride] -> (i * stride + 3 * i)>()[%i, %strides#0]
  %x = memref.load %v[%at] : memref<?xf32>
  call @use(%at, %x) : (index, f32) -> ()
  cf.br ^done(%at : index)
^done(%result: index):
  return %result : index
}
func.func private @use(index, f32)"""


@needs_22
@pytest.mark.parametrize("mode", ["tool", "pair"])
def test_no_site_is_blamed_for_the_flags_of_an_affine_product(mode):
    report = check(SCALED, ["mlir-opt-22", "--lower-affine", *CONVERT, *FINISH], mode)
    assert [site.verdict.value for site in report.sites] == ["proved", "proved"]


ANY = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
CAST = "memref<5x7xf32, strided<[?, ?], offset: ?>>"
COLUMN = "memref<6xf32, strided<[?], offset: ?>>"
# Each is right only given something that is not the op's own.
IN_CONTEXT = {
    "a size in every lane": f"""func.func @f(%m: {ANY}, %d: index) -> vector<4xindex> {{
      %size = memref.dim %m, %d : {ANY}
      %sizes = vector.broadcast %size : index to vector<4xindex>
      return %sizes : vector<4xindex>
    }}""",
    "a copy of a cast": f"""func.func @f(%m: {ANY}, %to: memref<5x7xf32>) {{
      %known = memref.cast %m : {ANY} to {CAST}
      memref.copy %known, %to : {CAST} to memref<5x7xf32>
      return
    }}""",
    "a copy of a column": f"""func.func @f(%m: {ANY}, %to: memref<6xf32>) {{
      %column = memref.subview %m[0, 2] [6, 1] [1, 1] : {ANY} to {COLUMN}
      memref.copy %column, %to : {COLUMN} to memref<6xf32>
      return
    }}""",
}


@needs_22
@pytest.mark.parametrize("mode", ["tool", "pair"])
@pytest.mark.parametrize("name", IN_CONTEXT)
def test_no_alarm_on_input_that_cannot_arrive(name, mode):
    prepare = ["--expand-strided-metadata", "--lower-affine", "--convert-vector-to-llvm"]
    command = ["mlir-opt-22", *prepare, *CONVERT, *FINISH]
    assert faults(check(IN_CONTEXT[name], command, mode)) == {}


@needs_22
@pytest.mark.parametrize(
    ("start", "expected"), [("arith.constant dense<0.0>", {}), ("ub.poison", {4: "unsupported"})]
)
def test_poison_lanes_do_not_pass_for_zeros(start, expected):
    text = """func.func @f(%m: memref<vector<4xf32>>, %x: f32) {{
      %start = {} : vector<4xf32>
      %v = vector.insert %x, %start[0] : f32 into vector<4xf32>
      memref.store %v, %m[] : memref<vector<4xf32>>
      return
    }}"""
    tool = Tool([need("mlir-opt-22"), "--convert-vector-to-llvm", "--convert-to-llvm", *FINISH])
    after = Source(tool.run(text.format(start).encode()).output, "after.mlir")
    before = Source(text.format("arith.constant dense<0.0>"))
    assert faults(verify_pair(before, after, FORWARD)) == expected


@needs_22
def test_the_strides_say_which_unit_dimension_a_subview_keeps():
    source, result = "memref<2x1xf32, strided<[1, ?]>>", "memref<1xf32, strided<[?]>>"
    text = f"""func.func @f(%m: {source}) -> {result} {{
      %0 = memref.subview %m[0, 0] [1, 1] [1, 2] : {source} to {result}
      return %0 : {result}
    }}"""
    passes = ["--expand-strided-metadata", "--lower-affine", *CONVERT]
    assert faults(check(text, ["mlir-opt-22", *passes])) == {}


def test_a_size_is_read_by_a_dynamic_index_from_a_copied_descriptor():
    text = """func.func @f(%m: memref<2x3xf32>, %i: index) -> index {
      %0 = memref.cast %m : memref<2x3xf32> to memref<*xf32>
      %1 = memref.memory_space_cast %0 : memref<*xf32> to memref<*xf32, 1>
      %2 = memref.dim %1, %i : memref<*xf32, 1>
      return %2 : index
    }"""
    assert faults(check(text, ["mlir-opt-19", *CONVERT])) == {}
