"""Following a building that changes: noticing it, and forgetting what no longer holds."""
