"""Helpers that the unit tests share."""
