"""How a memref type lies in memory, in numbers, formulas and a picture."""

from lowering.explain.explanation import Explanation, Field, explain

__all__ = ["Explanation", "Field", "explain"]
