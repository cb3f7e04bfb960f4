"""memref-opt on files as people save them, and on bad input and output."""

import os
import random
import re
import signal
import subprocess
import time

import pytest
from support.tools import INPUTS, MEMREF_OPT, need, run

import lowering
from lowering.ir import bindings

PROGRAM = (INPUTS / "corpus" / "reduce_empty_axis.mlir").read_bytes()
BAD = b"// caf\xc3\xa9\nfunc.func @f() {\n  %0 = memref.alloc() : memref<4611686018427387905xi32>\n  return\n}\n"
FORMS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "latin-1 comment": lambda data: data + b"// caf\xe9\n",
    "no last newline": bytes.rstrip,
}


def fails(*arguments, stdin=b""):
    done = run(MEMREF_OPT, *arguments, stdin=stdin, status=1, timeout=30)
    message = done.stderr.decode(errors="replace")
    assert "error: " in message
    assert "Traceback" not in message
    assert done.stdout == b""
    return message


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_same_result(form, tmp_path):
    path = tmp_path / "my prógram %s.mlir"
    path.write_bytes(FORMS[form](PROGRAM))
    assert run(MEMREF_OPT, path).stdout == lowering.lower(PROGRAM)
    path.write_bytes(FORMS[form](BAD))
    assert fails(path).splitlines()[1:] == [BAD.decode().splitlines()[2], "       ^"]
    assert fails(path).startswith(f"{path}:3:8: error: ")


def test_generic_form_and_bytecode_from_mlir_opt():
    tool = need(f"mlir-opt-{bindings.VERSION}")
    for flag in ("--mlir-print-op-generic", "--emit-bytecode"):
        data = run(tool, flag, stdin=PROGRAM).stdout
        assert run(MEMREF_OPT, stdin=data).stdout.decode() == lowering.lower(PROGRAM)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (PROGRAM[:700], r"<stdin>:\d+:\d+: error: "),
        (random.Random(1).randbytes(5000), "not MLIR"),
        (PROGRAM.decode().encode("utf-16"), "expected UTF-8"),
        (b"module {" * 100_000, "<stdin>:1:8008: error: nesting is deeper than the limit of 1000"),
        # MLIR's parser recurses on these too, and overflows its stack.
        (b"#m = affine_map<(d) -> (" + b"- " * 400_000 + b"d)>", "too deeply nested"),
    ],
    ids=["cut off", "binary", "utf-16", "regions", "signs"],
)
def test_bad_text(data, message):
    assert re.search(message, fails(stdin=data))


def test_cut_off_bytecode():
    data = run(MEMREF_OPT, "--emit-bytecode", stdin=PROGRAM).stdout
    for length in (5, len(data) // 2, len(data) - 1):
        fails(stdin=data[:length])


def test_unreadable_input(tmp_path):
    assert "cannot read: No such file" in fails(tmp_path / "missing.mlir")
    assert "cannot read: Is a directory" in fails(tmp_path)


def test_output_is_whole_or_untouched(tmp_path):
    out = tmp_path / "out.mlir"
    out.write_text("old")
    out.chmod(0o640)
    fails("-o", out, stdin=BAD)
    fails("-o", out, "--split-input-file", stdin=PROGRAM + b"// -----\n" + BAD)
    assert out.read_text() == "old"
    assert "cannot write: No such file" in fails(
        "-o", tmp_path / "missing" / "out.mlir", stdin=PROGRAM
    )
    assert "cannot write: Is a directory" in fails("-o", tmp_path, stdin=PROGRAM)
    assert "No space left" in fails("-o", "/dev/full", stdin=PROGRAM)
    link = tmp_path / "link.mlir"
    link.symlink_to(out)
    run(MEMREF_OPT, "-o", link, stdin=PROGRAM)
    assert (out.read_text(), out.stat().st_mode & 0o777) == (lowering.lower(PROGRAM), 0o640)
    assert sorted(tmp_path.iterdir()) == [link, out]


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [MEMREF_OPT], input=PROGRAM, stdout=writing, stderr=subprocess.PIPE, check=False
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


def test_interrupt_leaves_nothing_behind(tmp_path):
    fifo = tmp_path / "input"
    os.mkfifo(fifo)
    command = [MEMREF_OPT, fifo, "-o", tmp_path / "out"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process,
        fifo.open("w"),
    ):
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b"memref-opt: interrupted\n"
    assert process.returncode == 128 + signal.SIGINT
    assert list(tmp_path.iterdir()) == [fifo]
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_killing_the_command_stops_its_worker(tmp_path):
    fifo = tmp_path / "input"
    os.mkfifo(fifo)
    with subprocess.Popen([MEMREF_OPT, fifo], stdout=subprocess.PIPE) as process, fifo.open("w"):
        process.kill()
        # The pipe ends only when the worker has gone.
        assert process.communicate(timeout=20)[0] == b""
