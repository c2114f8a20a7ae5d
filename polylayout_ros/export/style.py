"""How a drawing is to look."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    title: str | None = None
    feet: bool = False  # Figures are in feet and inches.
    map_axes: bool = False  # A DXF keeps the layout's coordinates, and is not turned square.


PLAIN = Style()
