# Every mapped room of every storey. Lengths are metres in header.frame_id, whose z is up.
std_msgs/Header header
int32 storey                        # The storey being mapped, which the floor plan shows.
Room[] rooms
Door[] doors                        # The edges of the room graph.
Window[] windows
Partition[] partitions
Obstacle[] obstacles
Obstacle[] keepouts                 # Areas that the user has forbidden.
geometry_msgs/Pose[<=1] next_view   # Where to stand to see the least-seen wall, if there is one.
