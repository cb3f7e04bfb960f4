"""memref-opt on files as people save them, and on the file that it writes."""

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


def test_utf_16_is_named():
    assert "expected UTF-8" in fails(stdin=PROGRAM.decode().encode("utf-16"))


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
    link = tmp_path / "link.mlir"
    link.symlink_to(out)
    run(MEMREF_OPT, "-o", link, stdin=PROGRAM)
    assert (out.read_text(), out.stat().st_mode & 0o777) == (lowering.lower(PROGRAM), 0o640)
    assert sorted(tmp_path.iterdir()) == [link, out]
