"""The grammar of cases: one rule for each op, registered by importing its family."""

# The order of import is the order of the report's table.
from lowering.audit.grammar import allocation, access, casts, views, device  # noqa: F401, I001
from lowering.audit.grammar.case import RULES, SYMBOL, Case, Dialect, Function, Step, write

__all__ = ["RULES", "SYMBOL", "Case", "Dialect", "Function", "Step", "write"]
