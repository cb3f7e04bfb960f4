"""Running the lit suites that memref-check writes."""

import sys

from support.tools import run


def run_lit(suite, *arguments):
    """The verdict on each test, by its file name."""
    command = (sys.executable, "-c", "import lit.main; lit.main.main()", suite, "-j1")
    done = run(*command, *arguments, status=None)
    lines = [line.split() for line in done.stdout.splitlines() if " of " in line and "::" in line]
    return {words[3]: words[0].rstrip(":") for words in lines}
