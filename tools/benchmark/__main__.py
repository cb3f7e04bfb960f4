"""Times each command and its Python API beside its peer, as whole processes in one run."""

import argparse
import itertools
import pathlib
import random
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmark import inputs, instructions
from benchmark.measure import side_by_side

FINALIZE = "--finalize-memref-to-llvm"
MLIR = f"mlir-opt-22 {FINALIZE}"
TO_LLVM = (
    "mlir-opt-22 --convert-vector-to-scf --convert-scf-to-cf --convert-vector-to-llvm "
    "--finalize-memref-to-llvm --convert-math-to-llvm --convert-arith-to-llvm "
    "--convert-ub-to-llvm --convert-func-to-llvm --convert-cf-to-llvm --reconcile-unrealized-casts"
)
TRANSLATE = "mlir-translate-22 --mlir-to-llvmir"
RUN = "mlir-runner-22 -O0 -e main --entry-point-result=void"

# What is timed, its command, and the peer's name and command.
type Row = tuple[str, str, str, str]


def python(code: str, *arguments: object) -> str:
    return shlex.join([sys.executable, "-c", f"import sys; {code}", *map(str, arguments)])


START = "the bindings and a context", python("from mlir import ir; ir.Context()")
LOWER = (
    "import lowering, os; text = open(sys.argv[1]).read(); "
    "sys.stdout.write(lowering.lower(text, emit=sys.argv[2], jobs=os.cpu_count()))"
)
SOURCE = "import lowering; source = lowering.Source.read(sys.argv[1]); "


class Bench:
    """Each public method is a group of rows."""

    def __init__(self, folder: pathlib.Path, seed: int) -> None:
        self._folder = folder
        self._seed = seed
        self._rng = random.Random(seed)

    def _file(self, text: str) -> pathlib.Path:
        path = self._folder / f"{self._rng.getrandbits(32)}.mlir"
        path.write_text(text)
        return path

    def lower(self) -> Iterator[Row]:
        rng = self._rng
        for name, text in {
            "20,000 allocas, 100 to a function": inputs.allocas(rng, 20_000, 100),
            "20,000 allocas in one function": inputs.allocas(rng, 20_000, 20_000),
            "20,000 allocas, each returned": inputs.returned_allocas(rng, 20_000),
            "20,000 allocas, each passed on": inputs.passed_allocas(rng, 20_000, 100),
            "the same in one function": inputs.passed_allocas(rng, 20_000, 20_000),
            "50,000 lines, a module a program": inputs.programs(rng, 50_000, inputs.IN_A_MODULE),
            "50,000 lines with affine maps": inputs.programs(rng, 50_000, inputs.WITH_A_MAP),
            "50,000 lines of programs": inputs.programs(rng, 50_000),
        }.items():
            path = self._file(text)
            yield name, f"memref-opt {path}", "mlir-opt-22", f"{MLIR} {path}"
            yield f"{name} (API)", python(LOWER, path, "mlir"), "mlir-opt-22", f"{MLIR} {path}"
        alone = f"memref-opt --mlir-disable-threading {path}"
        yield "the same on one core", alone, "mlir-opt-22", f"{MLIR} {path}"
        peer = "mlir-opt-22, mlir-translate", f"{TO_LLVM} {path} | {TRANSLATE}"
        yield "the same to LLVM IR", f"memref-opt --emit=llvm-ir {path}", *peer
        yield "the same to LLVM IR (API)", python(LOWER, path, "llvm-ir"), *peer
        small = self._file(inputs.allocas(rng, 7, 7))
        yield "ten lines", f"memref-opt {small}", *START
        yield "ten lines (API)", python(LOWER, small, "mlir"), *START

    def xdsl(self) -> Iterator[Row]:
        path = self._file(inputs.accesses(self._rng, 1_000))
        peer = (
            f"xdsl-opt -p convert-memref-to-ptr,convert-ptr-type-offsets,convert-ptr-to-llvm {path}"
        )
        yield "1,000 loads and stores", f"memref-opt {path}", "xDSL", peer

    def scale(self) -> Iterator[Row]:
        commands = {
            "memref-opt": "memref-opt {}",
            "lint": "memref-check lint --select=empty-access {}",
            "verify": "memref-check verify {} -- memref-opt",
            "mlir-opt-22": f"{MLIR} {{}}",
        }
        for name, make in {
            "90,000 lines": lambda n: inputs.programs(self._rng, 9_000 * n),
            "18,000 allocas in one function": lambda n: inputs.allocas(self._rng, *[1_800 * n] * 2),
            "loops 100 deep": lambda n: inputs.nested_loops(self._rng, 10 * n),
            "loops 900 deep": lambda n: inputs.nested_loops(self._rng, 90 * n),
        }.items():
            small, large = self._file(make(1)), self._file(make(10))
            for title, command in commands.items():
                yield f"{title}: {name}", command.format(large), "a tenth", command.format(small)

    def verify(self) -> Iterator[Row]:
        tool = MLIR
        api = (
            f"{SOURCE}from lowering.verify import Tool, verify_tool; "
            f"sys.exit(verify_tool(source, Tool({tool.split()})).status)"
        )
        for count in (5_000, 10):
            path = self._file(inputs.runnable_allocations(self._rng, count))
            peer = "compiling and running", f"{TO_LLVM} {path} | {RUN}"
            yield f"verify {count:,} allocations", f"memref-check verify {path} -- {tool}", *peer
            yield f"verify {count:,} allocations (API)", python(api, path), *peer

    def audit(self) -> Iterator[Row]:
        expand, seed = "mlir-opt-22 --expand-strided-metadata --lower-affine", self._seed
        compiler, tool = TO_LLVM.replace("mlir-opt-22", expand), f"{expand} {FINALIZE}"

        def peer(name: str, *, calls: bool) -> tuple[str, str]:
            # In a process of its own: a child's peak memory is never below its parent's.
            make = f"audit_cases.program(10_000, {seed}, sys.argv[1], calls={calls})"
            command = python(f"from benchmark import audit_cases; print({make})", compiler)
            path = self._file(subprocess.check_output(command, shell=True, text=True))
            return name, f"{compiler} {path} | {RUN} --shared-libs={instructions.runner_library()}"

        # MLIR has faults, so the status is 1.
        audit = f"memref-check audit --seed {seed} -- {{}}; test $? = {{}}".format
        api = "from lowering.audit import Settings, audit; from lowering.verify import Tool; "
        api += f"audit(Tool({tool.split()}), Settings(seed={seed}))"
        running = peer("compiling and running", calls=True)
        yield "audit of MLIR 22", audit(tool, 1), *running
        yield "audit of MLIR 22 (API)", python(api), *running
        yield "audit of its conversion alone", audit(MLIR, 1), *running
        yield "audit of MLIR 19's", audit(f"mlir-opt-19 {FINALIZE}", 1), *running
        yield "audit of memref-opt", audit("memref-opt", 0), *running
        yield "audit of MLIR 22", audit(tool, 1), *peer("compiling alone", calls=False)

    def lint(self) -> Iterator[Row]:
        api = (
            f"{SOURCE}import os; from lowering.lint import Options, lint; "
            "lint(source, Options(jobs=os.cpu_count()))"
        )
        for lines in (50_000, 10):
            path = self._file(inputs.programs(self._rng, lines))
            name = "lint 50,000 lines" if lines > 10 else "lint one program"
            yield name, f"memref-check lint {path}", "memref-opt", f"memref-opt {path}"
            yield f"{name} (API)", python(api, path), "memref-opt", f"memref-opt {path}"

    def others(self) -> Iterator[Row]:
        for count in (5_000, 2):
            path = self._file(inputs.kernels(self._rng, count))
            command = f"memref-check kernel-args --target=gfx90a {path}"
            yield f"kernel-args on {count:,} kernels", command, "mlir-opt-22", f"mlir-opt-22 {path}"
            api = f"{SOURCE}from lowering.kernels import kernel_args; kernel_args(source, 'gfx90a')"
            yield "the same (API)", python(api, path), "mlir-opt-22", f"mlir-opt-22 {path}"
        yield "explain", "memref-check explain 'memref<3x?x4xf32>'", *START
        api = "from lowering.explain import explain; explain('memref<3x?x4xf32>')"
        yield "explain (API)", python(api), *START
        yield "probe libc", "memref-check probe libc", *START
        api = "from lowering.runtimes.probe import probe; probe('libc')"
        yield "probe libc (API)", python(api), *START


def print_rows(rows: list[Row], peer: str, peer_command: str, rounds: int) -> None:
    *costs, theirs = side_by_side([*(row[1] for row in rows), peer_command], rounds)
    for row, ours in zip(rows, costs, strict=True):
        ratios = " | ".join(f"{a / b:.2f}" for a, b in zip(ours, theirs, strict=True))
        cost = f"{ours.seconds:.2f} | {ours.megabytes:.0f}"
        print(f"| {row[0]} | {cost} | {peer} | {ratios} |", flush=True)


def print_instruction_counts(folder: pathlib.Path) -> None:
    print("\n| Program at -O2 | Instructions | With size checks | MLIR 22 | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for program in inputs.CPU_CORPUS:
        path = folder / program.name
        path.write_text(inputs.larger_corpus_run(program))
        ours, checked, theirs = (
            instructions.count(command, folder)
            for command in (
                f"memref-opt --emit=llvm-ir --no-size-checks {path}",
                f"memref-opt --emit=llvm-ir {path}",
                f"{TO_LLVM} {path} | {TRANSLATE}",
            )
        )
        print(f"| {program.stem} | {ours:,} | {checked:,} | {theirs:,} | {ours / theirs:.3f} |")


def main() -> None:
    groups = [name for name in vars(Bench) if not name.startswith("_")]
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of: {', '.join(groups)}, instructions")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: fresh")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    chosen = args.groups or [*groups, "instructions"]
    if unknown := set(chosen) - {*groups, "instructions"}:
        parser.error(f"unknown group: {', '.join(unknown)}")
    print(f"Seed {args.seed}; medians of {args.rounds} runs.\n")
    print("| Work | Seconds | MB | Beside | Time ratio | CPU ratio | Memory ratio |")
    print("|---|--:|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(pathlib.Path(name), args.seed)
        for group in (group for group in chosen if group in groups):
            for peer, rows in itertools.groupby(getattr(bench, group)(), key=lambda row: row[2:]):
                print_rows(list(rows), *peer, args.rounds)
        if "instructions" in chosen:
            print_instruction_counts(pathlib.Path(name))


main()
