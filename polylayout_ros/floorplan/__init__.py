"""From a layout to the occupancy grid that Nav2 drives on, and queries on it."""
