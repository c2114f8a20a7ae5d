"""Posed frames from photo sets, bags and ROS messages."""
