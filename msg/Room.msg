string id                       # Lasts for as long as the room does.
string name                     # Empty until a label or rename_room gives one.
int32 storey
float64 floor_z
float64 ceiling_z
bool ceiling_seen               # If not, ceiling_z is assumed.
geometry_msgs/Polygon outline   # Inner wall faces at floor height, counter-clockwise.
geometry_msgs/Polygon[] holes   # Pillars and inner blocks, clockwise.
Wall[] walls                    # One for each side of the outline, then of the holes.
