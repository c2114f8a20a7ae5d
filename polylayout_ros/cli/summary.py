"""The table of rooms with which a mapping command ends."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from polylayout_ros.geometry.layout import Layout


def print_rooms(layout: Layout) -> None:
    table = Table("Room", "Name", "Area (m²)", "Height (m)", "Walls", "Seen", "Doors", box=None)
    for room_id, room in layout.rooms.items():
        table.add_row(
            room_id,
            Text(room.name or ""),
            f"{room.shape.area:.1f}",
            f"{room.ceiling_z - room.floor_z:.2f}",
            str(len(room.quality)),
            str(sum(wall.is_seen for wall in room.quality)),
            str(sum(room_id in door.rooms for door in layout.doors)),
        )
    Console().print(table)
