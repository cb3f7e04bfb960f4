"""Every kind of bad input, output and tool, against every command that can meet it.

`run_capped` itself checks that nothing is left behind.
"""

import functools
import os
import random
import re
import resource
import shlex
import signal
import tempfile

import pytest
from support.capped import run_capped, wait_until
from support.tools import MEMREF_CHECK, MEMREF_OPT, ROOT, need, run

pytestmark = pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="needs Linux's /proc")

GOOD = (ROOT / "examples" / "empty.mlir").read_bytes()
AWKWARD = """it's a "%s" {{é}} [[y]] <script>"""
TOOL = "mlir-opt-19 --finalize-memref-to-llvm"
AUDIT = "audit --ops=rank --cases=4"

# Each reads MLIR from FILE.
READERS = {
    "opt": "opt FILE -o old",
    "verify before": "verify FILE good --dump-smt=old",
    "verify after": "verify good FILE --dump-smt=old",
    "verify tool": f"verify FILE --dump-smt=old -- {TOOL}",
    "lint": "lint FILE",
    "kernel-args": "kernel-args --target=sm_80 FILE",
}
# Each works, and prints something.
PRINTERS = {
    "opt": "opt good",
    "verify files": "verify good good",
    "verify tool": f"verify good -- {TOOL}",
    "audit": f"{AUDIT} -- {TOOL}",
    "lint": "lint --stack-report good",
    "probe": "probe libc",
    "kernel-args": "kernel-args --target=sm_80 good",
    "explain": "explain memref<3xf32>",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "good").write_bytes(GOOD)
    (tmp_path / "old").write_text("what was there")
    return tmp_path


def start(line, folder, *more, **options):
    if TOOL in line:
        need(TOOL.split()[0])
    name, *words = (AWKWARD if word == "FILE" else word for word in shlex.split(line))
    program = [MEMREF_OPT] if name == "opt" else [MEMREF_CHECK, name]
    return run_capped([*program, *words, *more], folder, **options)


def assert_refused(line, ended, message):
    assert (ended.status, ended.output) == (1 if line.startswith("opt") else 2, ""), ended
    assert re.search(message, ended.errors), ended


@functools.cache
def bytecode():
    return run(MEMREF_OPT, "--emit-bytecode", stdin=GOOD).stdout


def writing(content):
    return lambda path: path.write_bytes(content() if callable(content) else content)


NAME = re.escape(AWKWARD)
BAD_FILES = {
    "missing": (lambda path: None, f"^{NAME}: error: cannot read: No such file"),
    "directory": (os.mkdir, f"^{NAME}: error: cannot read: Is a directory"),
    "cut-off text": (writing(GOOD[: GOOD.rindex(b"x2x")]), rf"^{NAME}:\d+:\d+: error: expected"),
    "cut-off bytecode": (writing(lambda: bytecode()[:-20]), f"^{NAME}: error: "),
    "binary": (writing(random.Random(1).randbytes(5000)), f"^{NAME}:.* error: not MLIR"),
    "nesting": (writing(b"module {" * 100_000), f"^{NAME}:1:8008: error: .* limit of 1000"),
    # MLIR's parser recurses on these too, and overflows its stack.
    "signs": (writing(b"#m = affine_map<(d) -> (" + b"- " * 400_000 + b"d)>"), "too deeply nested"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
@pytest.mark.parametrize("command", READERS)
def test_a_bad_file(folder, command, kind):
    make, message = BAD_FILES[kind]
    make(folder / AWKWARD)
    assert_refused(READERS[command], start(READERS[command], folder), message)


@pytest.mark.parametrize("kind", ["missing", "directory", "cut-off text", "binary"])
@pytest.mark.parametrize("line", [f"audit --baseline FILE -- {TOOL}", "probe --library FILE"])
def test_a_bad_file_of_another_sort(folder, line, kind):
    BAD_FILES[kind][0](folder / AWKWARD)
    assert_refused(line, start(line, folder), f"{NAME}: (error: )?.*(read|found|baseline|ELF)")


@pytest.mark.parametrize(
    ("type", "message"),
    [
        ("memref<4x", "expected"),
        (os.fsdecode(bytes(range(1, 256))), "error: "),
        ("memref<" * 10_000, "limit of 1000"),
        (f"memref<{'?x' * 50_000}f32>", "limit of 256"),
    ],
    ids=["cut off", "binary", "nesting", "rank"],
)
def test_a_bad_type(folder, type, message):
    assert_refused("explain", start("explain", folder, type), message)


@pytest.mark.parametrize(
    ("line", "rank", "status"),
    [
        ("opt FILE -o old", 20_000, 1),
        ("verify FILE old", 20_000, 3),
        (f"verify FILE -- {TOOL}", 20_000, 3),
        ("lint --stack-report FILE", 20_000, 3),
        ("kernel-args --target=sm_80 FILE", 20_000, 3),
    ],
)
def test_a_rank_past_the_limit(folder, line, rank, status):
    type = f"memref<{'?x' * rank}f32>"
    (folder / AWKWARD).write_text(
        f"""func.func @f(%n: index) {{ %0 = memref.alloca({", ".join(["%n"] * rank)}) : {type}
          return }}
        gpu.module @m {{ gpu.func @k(%a: {type}) kernel {{ gpu.return }} }}"""
    )
    (folder / "old").write_text("func.func @f(%n: index) { return }")
    ended = start(line, folder)
    assert ended.status == status, ended
    assert f"rank {rank} is over the limit of 256" in ended.output + ended.errors


def test_an_endless_file_runs_out_of_memory_cleanly(folder):
    def lower_the_cap():
        resource.setrlimit(resource.RLIMIT_AS, (800 << 20, 800 << 20))

    assert_refused("lint", start("lint /dev/zero", folder, prepare=lower_the_cap), "out of memory")


WRITERS = {
    "opt": "opt good -o PATH",
    "verify obligations": "verify good good --dump-smt=PATH",
    "verify suite": f"verify good --out=PATH -- {TOOL}",
    "audit page": f"{AUDIT} --html=PATH -- {TOOL}",
    "audit suite": f"audit --ops=alloca --cases=4 --out=PATH -- {TOOL}",
}


def limit_file_size(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("path", ["good/inside", "/dev/full"])
@pytest.mark.parametrize("command", WRITERS)
def test_an_output_that_cannot_be_written(folder, command, path):
    line = WRITERS[command].replace("PATH", path)
    assert_refused(line, start(line, folder), f"^{path}: error: cannot write: ")


@pytest.mark.parametrize(
    ("command", "size"), [("opt", 10), ("verify obligations", 10), ("audit page", 2000)]
)
def test_a_disk_that_fills_leaves_the_old_file(folder, command, size):
    line = WRITERS[command].replace("PATH", "old").replace(TOOL, "true")
    ended = start(line, folder, prepare=limit_file_size(size))
    assert_refused(line, ended, "^old: error: cannot write: File too large")


@pytest.mark.parametrize("line", ["opt large -o old", f"verify large -- {TOOL}"])
@pytest.mark.parametrize("functions", [1, 100])
def test_a_disk_that_fills_with_large_scratch_output(folder, line, functions):
    allocas = "".join(f"%{n} = memref.alloca() : memref<f32>\n" for n in range(9000 // functions))
    text = "".join(f"func.func @f{n}() {{\n{allocas}return\n}}\n" for n in range(functions))
    (folder / "large").write_text(text)
    assert_refused(line, start(line, folder, prepare=limit_file_size(1000)), "File too large")


@pytest.mark.parametrize(
    "line", ["verify good old --dump-smt=./good", f"{AUDIT} --baseline=old --html=./old -- cat"]
)
def test_a_report_does_not_replace_an_input(folder, line):
    (folder / "old").write_text('{"findings": []}' if "audit" in line else "module {}")
    assert_refused(line, start(line, folder), "error: cannot write: it is also an input")


@pytest.mark.parametrize("command", PRINTERS)
def test_a_closed_pipe_is_quiet(folder, command):
    reading, writing = os.pipe()
    os.close(reading)
    ended = start(PRINTERS[command], folder, stdout=writing)
    os.close(writing)
    assert ended == (128 + signal.SIGPIPE, "", "")


@pytest.mark.parametrize("command", PRINTERS)
def test_a_full_standard_output(folder, command):
    """There is room for a part of it, so the first write succeeds."""
    with tempfile.TemporaryFile() as file:
        file.seek((1 << 20) - 5)
        ended = start(PRINTERS[command], folder, stdout=file, prepare=limit_file_size(1 << 20))
    assert_refused(PRINTERS[command], ended, "error: File too large")


@pytest.mark.parametrize(
    ("descriptor", "line", "message"),
    [
        (0, "opt", "<stdin>: error: cannot read: Bad file descriptor"),
        (1, "explain memref<f32>", "error: Bad file descriptor"),
        (2, "lint missing", "^$"),
    ],
)
def test_a_closed_standard_stream(folder, descriptor, line, message):
    assert_refused(line, start(line, folder, prepare=lambda: os.close(descriptor)), message)


RUNNERS = {"verify": "verify good", "audit": "audit --cases=60"}
# The shell's child must go too.
HANGS = "sh -c 'sleep 600 & mkdir started; wait'"
BAD_TOOLS = {
    "hangs": (f"--timeout=0.3 -- {HANGS}", "crash: .* (timed out after 0.3 s|hangs)"),
    "dies": ("-- sh -c 'sleep 600 & kill -SEGV $$' {}", r"crash: .* died \(Segmentation"),
    "fails": ("-- false", "crash: .* exited with status 1"),
    "floods": ("-- yes", "crash: .* (printed more than|floods)"),
    "floods its errors": ("-- sh -c 'yes >&2'", "crash: .* (printed more than|floods)"),
    "prints nothing": ("-- true", "invalid-output: .*(printed nothing|empty)"),
    "prints a part": ("-- head -c 100", "invalid-output: "),
    "prints binary": ("-- gzip", "invalid-output: "),
    "hands its input back": ("-- cat", "not-lowered: "),
}


@pytest.mark.parametrize("kind", BAD_TOOLS)
@pytest.mark.parametrize("command", RUNNERS)
def test_a_bad_tool_is_one_finding(folder, command, kind):
    arguments, message = BAD_TOOLS[kind]
    ended = start(f"{RUNNERS[command]} {arguments}", folder)
    assert (ended.status, ended.errors) == (1, ""), ended
    (finding,) = re.findall(r"^(?:good:[\d:]+ )?error: (.*)", ended.output, re.MULTILINE)
    assert re.match(message, finding)


@pytest.mark.parametrize(("tool", "reason"), [("FILE", "No such file"), ("./good", "Permission")])
@pytest.mark.parametrize("command", RUNNERS)
def test_a_tool_that_cannot_start(folder, command, tool, reason):
    ended = start(f"{RUNNERS[command]} -- {tool}", folder)
    assert_refused(command, ended, f"error: cannot start '({NAME}|./good)': {reason}")


def assert_interrupted(ended, number=signal.SIGINT):
    assert (ended.status, ended.output) == (128 + number, "")
    assert re.fullmatch(r"memref-\w+: interrupted\n", ended.errors)


@pytest.mark.parametrize("line", [*READERS.values(), "probe --library FILE"])
def test_an_interrupt_while_reading(folder, line):
    os.mkfifo(folder / AWKWARD)

    def interrupt(process):
        # This returns once the command has opened the other end.
        with open(folder / AWKWARD, "wb"):
            process.send_signal(signal.SIGINT)
            process.wait(20)

    assert_interrupted(start(line, folder, meanwhile=interrupt))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGKILL])
@pytest.mark.parametrize("line", ["verify good --dump-smt=old", "audit --html=old"])
def test_a_signal_while_the_tool_runs(folder, line, number):
    def send(process):
        assert wait_until((folder / "started").exists)
        process.send_signal(number)

    ended = start(f"{line} -- {HANGS} {{}}", folder, meanwhile=send)
    if number == signal.SIGKILL:
        assert ended == (-number, "", "")
    else:
        assert_interrupted(ended, number)


@pytest.mark.parametrize(
    ("line", "content"),
    [
        ("verify FILE FILE", GOOD),
        (f"verify FILE -- {TOOL}", GOOD),
        ("lint FILE", (ROOT / "examples" / "hazards.mlir").read_bytes()),
        (
            "kernel-args --target=sm_80 --limit=1 FILE",
            (ROOT / "examples" / "launch.mlir").read_bytes(),
        ),
    ],
    ids=["verify files", "verify tool", "lint", "kernel-args"],
)
def test_ordinary_forms_give_the_same_result(folder, line, content):
    (folder / AWKWARD).write_bytes(content)
    clean = start(line, folder)
    assert (clean.status, AWKWARD in clean.output) == (1, True)
    saved = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n") + b"// caf\xe9"
    (folder / AWKWARD).write_bytes(saved)
    assert start(line, folder) == clean
