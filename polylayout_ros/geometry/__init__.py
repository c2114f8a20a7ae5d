"""Cameras, poses, Manhattan polygons, ray casting, and the records that the other parts exchange."""
