"""Scores of a layout against the truth."""
