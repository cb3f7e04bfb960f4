"""`memref-opt --check`: proves the lowering of one input."""

from __future__ import annotations

from collections.abc import Callable

from lowering.ir.source import Source
from lowering.report import Finding
from lowering.verify import FunctionTool, verify_output


def unproved(source: Source, lower_with_locations: Callable[[Source], bytes]) -> list[Finding]:
    """An error for whatever is refuted or left undecided."""
    output = Source(lower_with_locations(source), "<output>")
    tool = FunctionTool(lambda text: lower_with_locations(Source(text)).decode())
    findings = verify_output(source, output, tool).findings()
    return [finding._replace(severity="error") for finding in findings]
