"""From observations to rooms: planar scans, heights, segmentation, carving, doors and windows."""
