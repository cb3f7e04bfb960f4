"""Judging a lowering that has no markers, by running the source in step with it."""

from lowering.verify.pairing.module import NOT_REACHED, SUSPICIONS, check_functions, check_pair

__all__ = ["NOT_REACHED", "SUSPICIONS", "check_functions", "check_pair"]
