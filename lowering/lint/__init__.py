"""Hazards in programs that use memrefs: empty buffers, overflowing sizes and growing stacks."""

from lowering.lint.files import lint_files
from lowering.lint.linter import RULES, Options, Report, lint
from lowering.lint.stack_report import StackUse

__all__ = ["RULES", "Options", "Report", "StackUse", "lint", "lint_files"]
