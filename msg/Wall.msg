geometry_msgs/Point[2] ends   # On the floor. The room is on the left of the line from the first to the second.
float64 sigma                 # Standard deviation of the wall's position.
float64 seen                  # The share of its length that was seen, 0 to 1.
bool contradicted             # The robot has stood where the wall is drawn.
bool given                    # The user has put it there.
