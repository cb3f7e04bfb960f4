"""Running a function once on symbolic values, to list what it does."""

# Importing the handlers registers them.
from lowering.verify.machine import arithmetic, effects
from lowering.verify.machine.machine import Machine

__all__ = ["Machine", "arithmetic", "effects"]
