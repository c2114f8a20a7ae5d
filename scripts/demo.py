"""`make demo`: the real node in its own process, with a recorded drive played into it."""

import os
import signal
import subprocess
from pathlib import Path
from typing import Annotated

import typer
from ament_index_python.packages import get_package_prefix

from polylayout_ros.errors import InputError
from polylayout_ros.ros.player import Bag, Out, Rate, Rooms, Wait, play_and_write

CHECKOUT = Path(__file__).resolve().parents[1]


def demo(
    bag: Bag = CHECKOUT / "demo/drive/bag",
    rate: Rate = 4.0,
    rooms: Rooms = None,
    wait: Wait = True,
    out: Out = CHECKOUT / "out/demo",
    params_file: Annotated[Path, typer.Option(help="The node's parameters.")] = CHECKOUT / "config/mapping.yaml",
    domain: Annotated[int, typer.Option(help="The ROS_DOMAIN_ID, to watch in RViz.")] = 50 + os.getpid() % 50,
) -> None:
    """Start the node, play a bag into it, and have it write the map files and a picture."""
    # The bag's TF must not reach a real robot.
    os.environ.update(ROS_DOMAIN_ID=str(domain), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_HOME=str(out / "ros"))
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    executable = Path(get_package_prefix("polylayout_ros"), "lib/polylayout_ros/mapper_node")
    with subprocess.Popen([executable, "--ros-args", "--params-file", params_file]) as node:

        def check_node() -> None:
            if node.poll() is not None:
                raise InputError("the node has exited; its last line above says why")

        try:
            play_and_write(bag, rate, rooms, wait, out, check_node)
        finally:
            node.send_signal(signal.SIGINT)


if __name__ == "__main__":
    typer.run(demo)
