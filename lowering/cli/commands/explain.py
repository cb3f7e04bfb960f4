"""`memref-check explain`."""

from __future__ import annotations

import argparse
import textwrap

from lowering.cli.table import table
from lowering.explain import Explanation, explain
from lowering.ir.output import write_file
from lowering.report import Status, to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("type", metavar="TYPE", help="such as 'memref<10x0x2xf32>'")
    parser.add_argument("--sizes", type=sizes, metavar="N,...", help="a value for each ?")
    parser.add_argument("--index-bitwidth", type=int, metavar="N", help="the default is 64")
    parser.add_argument("--format", choices=["text", "json"], default="text")


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]


def run(args: argparse.Namespace) -> Status:
    found = explain(args.type, args.sizes, index_bitwidth=args.index_bitwidth)
    fields = [field._asdict() for field in found.descriptor]
    as_json = args.format == "json"
    write_file("-", to_json({**found._asdict(), "descriptor": fields}) if as_json else _text(found))
    return Status.OK


def _text(found: Explanation) -> str:
    facts = [
        ("elements", found.elements),
        *([("indices", found.indices)] if found.indices != found.elements else []),
        ("bytes", found.bytes),
        ("element", f"{found.element_bytes} bytes, aligned to {found.alignment}"),
        ("sizes", f"[{', '.join(map(str, found.sizes))}]"),
        ("strides", f"[{', '.join(map(str, found.strides))}]"),
        ("offset", found.offset),
    ]
    fields = [
        (*field[:3], "" if field.value is None else field.value) for field in found.descriptor
    ]
    sections = {
        found.type: table(facts),
        "descriptor": table([("field", "at", "size", "value"), *fields]),
        "memref.alloca lowers to": "\n".join(found.alloca),
        "memory, by byte offset": "no elements" if found.elements == 0 else found.picture,
    }
    return "\n".join(
        f"{title}\n{textwrap.indent(body, '  ')}\n" for title, body in sections.items() if body
    )
