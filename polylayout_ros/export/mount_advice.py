"""A camera's mount in words, for the summary and the diagnostics."""

import math

from polylayout_ros.geometry.layout import MountError

# By field: its name, its unit, how many of those it is in, its decimals, and the least error that is worth mending.
PARTS = {
    "delay": ("delay", " ms", 1000, 0, 0.02),
    "yaw_deg": ("yaw", "°", 1, 1, 0.5),
    "pitch_deg": ("pitch", "°", 1, 1, 0.5),
    "roll_deg": ("roll", "°", 1, 1, 0.5),
    "height": ("height", " cm", 100, 1, 0.01),
    "focal_scale": ("focal length", "%", 100, 1, 0.02),
}


def describe_mount(error: MountError) -> str:
    """Each error with its deviation."""
    parts = []
    for key, (name, unit, scale, decimals, _) in PARTS.items():
        value = round(scale * _size(error, key), decimals) + 0.0  # No negative zero.
        sigma = max(scale * error.sigma.get(key, 0), 10**-decimals)
        parts.append(f"{name} {value:+.{decimals}f} ± {sigma:.{decimals}f}{unit}")
    return ", ".join(parts)


def mount_remedy(error: MountError) -> str | None:
    """What to change so that the camera needs no correction, if it needs any."""
    off = {key for key, part in PARTS.items() if abs(_size(error, key)) > max(part[-1], 2 * error.sigma.get(key, 0))}
    steps = []
    if off - {"delay", "focal_scale"}:
        # ROS pitches downwards.
        turns = {"roll_deg": error.roll_deg, "pitch_deg": -error.pitch_deg, "yaw_deg": error.yaw_deg}
        rpy = " ".join(f"{math.radians(turn):.4f}" if key in off else "0" for key, turn in turns.items())
        z = f"{error.height:.3f}" if "height" in off else "0"
        steps.append(f'add xyz="0 0 {z}" rpy="{rpy}" to the joint of the camera\'s link in the URDF')
    if "delay" in off:
        steps.append(f"use source.camera_delay: {error.delay:.3f}")
    if "focal_scale" in off:
        steps.append(f"calibrate the camera, or multiply its fx and fy by {error.focal_scale:.3f}")
    return "; ".join(steps) or None


def _size(error: MountError, key: str) -> float:
    return float(getattr(error, key) - (key == "focal_scale"))
