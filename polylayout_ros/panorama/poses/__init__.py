"""Placing panoramas, and refining their poses."""
