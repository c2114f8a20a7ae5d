# Anything but a wall that stands on the floor: the part of it that the camera has seen from there.
int32 storey
geometry_msgs/Polygon outline
