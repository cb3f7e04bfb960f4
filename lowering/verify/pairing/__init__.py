"""Judging a lowering that has no markers, by running the source in step with it."""

from lowering.verify.pairing.module import check_pair

__all__ = ["check_pair"]
