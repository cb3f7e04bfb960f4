"""Judging a lowering that has no markers, by running the source in step with it."""

from lowering.verify.pairing.module import SUSPICIONS, check_functions, check_pair

__all__ = ["SUSPICIONS", "check_functions", "check_pair"]
