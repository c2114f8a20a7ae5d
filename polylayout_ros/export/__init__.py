"""A layout as files."""
