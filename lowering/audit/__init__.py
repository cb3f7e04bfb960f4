"""Find a compiler's memref faults, and write regression tests for them."""

from lowering.audit.baseline import Baseline
from lowering.audit.driver import Settings, audit
from lowering.audit.page import to_html
from lowering.audit.results import Audit, Doubt, Fault
from lowering.audit.suite import write_tests

__all__ = ["Audit", "Baseline", "Doubt", "Fault", "Settings", "audit", "to_html", "write_tests"]
