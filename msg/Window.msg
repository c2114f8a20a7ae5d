string room                   # A room id.
geometry_msgs/Point[2] ends   # The ends of the sill, on the wall's inner face.
float64 height                # From the sill up.
