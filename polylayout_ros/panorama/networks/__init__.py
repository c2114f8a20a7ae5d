"""The networks that read, match and relate panoramas."""
