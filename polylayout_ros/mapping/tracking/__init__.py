"""Where the robot has been: the intake of frames, keyframes, the trajectory and loop closure."""
