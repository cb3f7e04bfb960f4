"""`memref-check probe`."""

from __future__ import annotations

import argparse
import os

from lowering.cli.table import table
from lowering.report import Error, Status, to_json
from lowering.runtimes import probe as probing
from lowering.runtimes.probe import BUILT_IN, Measurement, Subject


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"{', '.join(BUILT_IN)} (default: all that are installed)",
    )
    parser.add_argument(
        "--library", metavar="PATH", help="a shared library to probe, or another build of NAME"
    )
    parser.add_argument("--alloc", metavar="SYMBOL", help="its allocation function")
    parser.add_argument("--free", metavar="SYMBOL", help="its function that frees")
    parser.add_argument(
        "--convention",
        choices=["malloc", "status", "mgpu"],
        help="malloc: void *alloc(size_t), the default; status: int alloc(void **, size_t), "
        "0 for success; mgpu: as mgpuMemAlloc",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=probing.DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="how long an allocator may take before it counts as hung (default: %(default)g)",
    )
    parser.add_argument("--format", choices=["text", "json"], default="text")


def run(args: argparse.Namespace) -> Status:
    chosen = _chosen(args)
    measured, unavailable = [], {}
    for subject in chosen or BUILT_IN.values():
        try:
            measured.append(probing.probe(subject, timeout=args.timeout))
        except probing.UnavailableError as error:
            if chosen:
                raise
            unavailable[subject.name] = error.reason
    if args.format == "json":
        allocators = [{**m._asdict(), "policy": m.policy, "expected": m.expected} for m in measured]
        skipped = [{"name": name, "reason": reason} for name, reason in unavailable.items()]
        print(to_json({"allocators": allocators, "unavailable": skipped}), end="")
    else:
        print(_text(measured, unavailable))
    return Status.of(findings=False, undecided=not measured)


def _chosen(args: argparse.Namespace) -> list[Subject]:
    named = [probing.built_in(name) for name in dict.fromkeys(args.names)]
    if args.library is None:
        if args.alloc or args.free or args.convention:
            raise Error("--alloc, --free and --convention need --library")
        return named
    if len(named) > 1:
        raise Error("--library goes with at most one NAME")
    if not args.library:
        raise Error("--library needs a path")
    # `dlopen` does not look in the current directory.
    path = os.path.abspath(args.library) if os.path.exists(args.library) else args.library
    if named:
        subject = named[0]
    elif bool(args.alloc) != bool(args.free):
        raise Error("--alloc and --free go together")
    else:
        # A function that we know is called as its own runtime declares it.
        known = (s for s in BUILT_IN.values() if s.alloc == (args.alloc or "mgpuMemAlloc"))
        subject = next(known, BUILT_IN["libc"])._replace(name=os.path.basename(path))
    given = {key: getattr(args, key) for key in ("alloc", "free", "convention")}
    return [subject._replace(libraries=(path,), **{k: v for k, v in given.items() if v})]


def _text(measured: list[Measurement], unavailable: dict[str, str]) -> str:
    header = ["allocator", "library", "size 0", "align 0/1", "free result", "free null", "use"]
    rows = [
        [
            m.name,
            os.path.basename(m.library),
            m.zero_size.value,
            f"{m.zero_size_alignment or '-'}/{m.alignment or '-'}",
            m.frees_result or "-",
            m.frees_null,
            f"--zero-size={m.policy}",
        ]
        for m in measured
    ]
    lines = [table([header, *rows])]
    for m in measured:
        if m.detail:
            lines.append(f"note: {m.name}: {m.detail}")
        if m.expected not in (None, m.zero_size):
            lines.append(f"note: {m.name}: `lint --runtime={m.name}` assumes another answer")
    lines += [f"note: {name} was not probed: {reason}" for name, reason in unavailable.items()]
    return "\n".join(lines)
