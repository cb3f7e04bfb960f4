"""Regression tests for findings: making each, confirming it, and writing the lit suite."""

from lowering.audit.suite.compose import Specimen, Test, make_test, with_distinct_names
from lowering.audit.suite.directory import prepare_directory, write_suite
from lowering.audit.suite.programs import write_tests

__all__ = [
    "Specimen",
    "Test",
    "make_test",
    "prepare_directory",
    "with_distinct_names",
    "write_suite",
    "write_tests",
]
