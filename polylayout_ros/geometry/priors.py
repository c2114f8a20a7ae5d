"""What is assumed of buildings before any is seen. Lengths are metres."""

THINNEST_WALL, THICKEST_WALL = 0.06, 0.45
USUAL_WALL, USUAL_WALL_SIGMA = 0.13, 0.08

LOWEST_CEILING = 1.8  # Anything lower is the underside of furniture.
USUAL_CEILING = 2.6  # For rooms whose ceiling no view shows.

NARROWEST_DOOR, USUAL_DOOR = 0.55, 0.8
WIDEST_DOOR = 1.2  # A wider gap that no view has seen as a door is open floor.
NARROWEST_WINDOW = 0.4

SMALLEST_ROOM_M2 = 0.5
