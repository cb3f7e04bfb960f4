"""The aliases, such as `#map`, that MLIR defines ahead of a module that it prints."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable

_ALIASED = b"dense_resource", b"distinct[", b"tuple<", b"{-#"
_NEVER_ALIASED = {b"arith", b"dlti", b"gpu", b"vector", b"nvvm", b"rocdl", b"linalg"}
_DEFINITION = re.compile(rb"(#(map|set)\d*) = (.*)")
_STRING_OR_USE = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|#(?:map|set)\d*\b')


def may_be_affine(text: bytes) -> bool:
    """Whether IR parsed from `text` may print with aliases for affine maps and sets."""
    return b"affine_" in text


def may_be_other_than_affine(text: bytes) -> bool:
    """Whether it may print with resources or other aliases. No LLVM type has an alias."""
    attributes, types = (set(re.findall(b"%c([a-z_]+)[.<]" % mark, text)) for mark in b"#!")
    dialects = attributes | (types - {b"llvm"})
    return not dialects <= _NEVER_ALIASED or any(word in text for word in _ALIASED)


def are_affine(definitions: bytes) -> bool:
    return all(map(_DEFINITION.fullmatch, definitions.splitlines()))


def merged(parts: Iterable[tuple[bytes, memoryview]]) -> tuple[bytes, list[bytes | memoryview]]:
    """Number the affine aliases of several texts, each given with its definitions, as one."""
    names: dict[bytes, dict[bytes, bytes]] = collections.defaultdict(dict)
    texts: list[bytes | memoryview] = []
    for definitions, text in parts:
        renamed = {}
        for old, stem, meaning in _DEFINITION.findall(definitions):
            known = names[stem]
            new = known.setdefault(meaning, b"#%s%s" % (stem, str(len(known) or "").encode()))
            if new != old:
                renamed[old] = new
        texts.append(_renamed(text, renamed) if renamed else text)
    lines = (b"%s = %s\n" % pair[::-1] for stem in sorted(names) for pair in names[stem].items())
    return b"".join(lines), texts


def _renamed(text: memoryview, names: dict[bytes, bytes]) -> bytes:
    return _STRING_OR_USE.sub(lambda match: names.get(match[0], match[0]), text)
