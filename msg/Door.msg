string id                     # Lasts for as long as the door does.
string[2] rooms               # Room ids. The second is empty when the far side is not mapped.
geometry_msgs/Point[2] ends   # The jambs, on the floor, midway through the wall.
float64 height
bool open
bool crossed                  # The robot has driven through.
bool given                    # The user has added it.
