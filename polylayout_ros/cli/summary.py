"""The table of rooms with which a mapping command ends."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from polylayout_ros.export.figures import ceiling_height, floor_area, legend_note
from polylayout_ros.geometry.layout import Layout


def print_rooms(layout: Layout) -> None:
    table = Table("Room", "Name", "Area (m²)", "Height (m)", "Walls", "Seen", "Doors", box=None)
    for room_id, room in layout.rooms.items():
        table.add_row(
            room_id,
            Text(room.name or ""),
            floor_area([room]).text(),
            ceiling_height(room).text() + ("" if room.ceiling_seen else " assumed"),
            str(len(room.quality)),
            str(sum(wall.is_seen for wall in room.quality)),
            str(sum(room_id in door.rooms for door in layout.doors)),
        )
    Console().print(table)
    rooms = list(layout.rooms.values())
    if any(floor_area([room]).is_approximate or not room.ceiling_seen for room in rooms):
        Console().print(legend_note(rooms), highlight=False)
