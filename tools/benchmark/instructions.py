"""How many instructions the emitted code runs, counted by callgrind."""

import pathlib
import re
import shutil
import subprocess


def runner_library() -> pathlib.Path:
    runner = pathlib.Path(str(shutil.which("mlir-runner-22"))).resolve()
    return runner.parents[1] / "lib" / "libmlir_c_runner_utils.so"


def count(llvm_ir_command: str, folder: pathlib.Path) -> int:
    """Compile at -O2 and count from `main` on, leaving out the printing of results."""
    library = runner_library()
    (folder / "quiet.c").write_text(
        "".join(f"void print{name}() {{}}\n" for name in ("F32", "U64", "Newline", "MemrefF32"))
    )
    script = f"""
      {llvm_ir_command} | opt-22 -O2 -mtriple=$(llvm-config-22 --host-target) |
        llc-22 -O2 --relocation-model=pic --filetype=obj -o code.o &&
      gcc code.o quiet.c {library} -Wl,-rpath,{library.parent},-z,now -lm &&
      valgrind --tool=callgrind --toggle-collect=main --callgrind-out-file=counts ./a.out
      test -s counts
    """
    subprocess.run(["bash", "-c", script], cwd=folder, check=True, capture_output=True)
    counts = (folder / "counts").read_text()
    (folder / "counts").unlink()
    return int(re.findall(r"^summary: (\d+)", counts, re.MULTILINE)[0])
