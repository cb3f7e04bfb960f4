"""What the lowering of each op must do. One file for each family of ops."""

# Importing the rules registers them.
from lowering.verify.rules import access, allocation, atomics, copies, globals, release, views
from lowering.verify.rules.registry import RULES, apply_rule

__all__ = [
    "RULES",
    "access",
    "allocation",
    "apply_rule",
    "atomics",
    "copies",
    "globals",
    "release",
    "views",
]
