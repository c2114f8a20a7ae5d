"""Mapping whole recordings: bags, photo sets and saved maps."""
