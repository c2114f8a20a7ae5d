"""Self-calibration from the keyframes alone, before there is any room."""
