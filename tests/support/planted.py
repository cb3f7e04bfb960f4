"""Wrappers that plant one fault in a right tool: `python planted.py FAULT TOOL ARG...`.

Each takes the input and a function that lowers text, and returns the faulty output.
"""

import collections
import os
import re
import signal
import subprocess
import sys
import time

FAULTS = {}
# The kind of finding that it should give, and the ops on which it shows.
Fault = collections.namedtuple("Fault", "kind ops wrapper")


class CrashError(Exception):
    """As a program, the wrapper dies of a signal instead."""


def plant(kind, op):
    def register(wrapper):
        FAULTS[wrapper.__name__] = Fault(kind, [op], wrapper)
        return wrapper

    return register


def edit(name, kind, op, pattern, replacement):
    FAULTS[name] = Fault(kind, [op], lambda text, lower: re.sub(pattern, replacement, lower(text)))


def edit_constant(name, kind, op, use, change):
    """Change the constant that `use` captures, for that use alone."""

    def in_function(function):
        values = dict(re.findall(r"(%\w+) = llvm.mlir.constant\((\d+) : \w+\) : i64", function))

        def replace(line):
            old = int(values.get(line[2], -1))
            if old < 0 or change(old) == old:
                return line[0]
            new = f"%{10**6 + line.start()}"
            definition = f"{new} = llvm.mlir.constant({change(old)} : index) : i64\n"
            return f"{definition}{line[1]}{new}{line[3]}"

        before, after = use.split("VALUE")
        return re.sub(rf"(?m)^(.*{before})(%\w+)({after}.*)", replace, function)

    def wrapper(text, lower):
        return "".join(map(in_function, re.split(r"(?=(?:func|llvm)\.func )", lower(text))))

    FAULTS[name] = Fault(kind, [op], wrapper)


edit_constant("one_short", "undersized", "alloca", "llvm.alloca VALUE x", lambda n: n - (n > 20))
edit_constant("never_empty", "oversized", "alloca", "llvm.alloca VALUE x", lambda n: n or 1)
edit_constant("heap_slack", "oversized", "alloc", r"@malloc\(VALUE\)", lambda n: n + 24)
edit_constant("wrong_inner_size", "descriptor", "alloca", r"insertvalue VALUE, %\w+\[3, 1\]", lambda n: n + (n == 4))  # fmt: skip
edit_constant("short_copy", "copy", "copy", r'memcpy"\(%\w+, %\w+, VALUE\)', lambda n: n // 2)
edit("weak_alignment", "misaligned", "alloca", r"(llvm.alloca .*alignment = )64", r"\g<1>32")
edit("byte_addresses", "address", "load", r"(getelementptr inbounds.*), i24", r"\1, i8")
edit("false_nuw", "poison", "load", r"getelementptr inbounds %", "getelementptr inbounds|nuw %")
edit("no_free", "free", "dealloc", r"llvm.call @free\(.*", "")
edit("frees_aligned", "free", "dealloc", r"(llvm.extractvalue %\w+)\[0\]", r"\1[1]")
edit("device_leak", "free", "gpu.dealloc", r"llvm.call @mgpuMemFree\(.*", "")
edit("bad_type", "invalid-output", "alloca", r"(llvm.alloca %\w+ x )i24", r"\1j24")


@plant("overflow", "alloc")
def wraps_sizes(text, lower):
    """Lower a size that does not fit as if it were small, and then put it back in the types."""
    huge, small = str((1 << 62) + 1), "987654321"
    return lower(text.replace(huge, small)).replace(f"{small}x", f"{huge}x")


@plant("not-lowered", "rank")
def gives_up(text, lower):
    return text if "xi24" in text else lower(text)


@plant("crash", "rank")
def dies(text, lower):
    if re.search(r"memref<(\w+x)*0x", text):
        raise CrashError
    return lower(text)


@plant("crash", "rank")
def hangs(text, lower):
    if "memref.rank" in text and re.search(r": memref<(\d+x)*\?x", text):
        raise TimeoutError
    return lower(text)


@plant("crash", "rank")
def dies_in_company(text, lower):
    if re.search(r"\?[x\d]*xf32>", text) and re.search(r"<[x\d]*xi24>", text):
        raise CrashError
    return lower(text)


@plant("crash", "alloca")
def dies_and_overallocates(text, lower):
    if "xi24" in text:
        raise CrashError
    return FAULTS["never_empty"].wrapper(text, lower)


def main(fault, *tool):
    def lower(text):
        done = subprocess.run(tool, input=text, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(done.returncode)
        return done.stdout

    try:
        sys.stdout.write(FAULTS[fault].wrapper(sys.stdin.read(), lower))
    except CrashError:
        os.kill(os.getpid(), signal.SIGSEGV)
    except TimeoutError:
        time.sleep(600)


if __name__ == "__main__":
    main(*sys.argv[1:])
