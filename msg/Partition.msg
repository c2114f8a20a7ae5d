# A wall that closes no room, such as a screen. It is taken to reach the ceiling.
string room                   # A room id.
geometry_msgs/Point[2] ends   # Of its middle line, on the floor.
float64 thickness             # Assumed, not measured.
