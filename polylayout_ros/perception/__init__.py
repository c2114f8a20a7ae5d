"""An image in, evidence out: the network and line segments."""
