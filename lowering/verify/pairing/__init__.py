"""Judging a lowering that has no markers, by running the source in step with it."""

from lowering.verify.pairing.lockstep import DIVERGES
from lowering.verify.pairing.module import NOT_REACHED, check_pair

__all__ = ["DIVERGES", "NOT_REACHED", "check_pair"]
