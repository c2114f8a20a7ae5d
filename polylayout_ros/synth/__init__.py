"""Generated buildings, rendered as photo sets, drives and panoramas with their truth."""
