"""The node's process: start, spin until a signal, save, exit."""

import gc
import os
import signal
import sys
import threading

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from polylayout_ros.errors import InputError
from polylayout_ros.ros.libraries import needs_pip_libraries


def main() -> None:
    # Loading torch and the network takes seconds, in which there is nothing to save and Ctrl-C should simply work.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        # rclpy's own handlers would shut ROS down before the map is saved.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        sys.exit(f"error: {error}")
    with needs_pip_libraries():
        from polylayout_ros.ros.node import SUCCESS, MapperNode

    gc.freeze()  # Else each full collection, and the exit, goes through all the objects of torch.
    node = MapperNode()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        autostart = node.settings().node.autostart
    except InputError as error:
        sys.exit(f"error: {error}")
    if autostart and not node.trigger_configure() == SUCCESS == node.trigger_activate():
        sys.exit(1)

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    try:
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.2)
    finally:
        has_finished = node.close()
        node.destroy_node()
        rclpy.shutdown()
    if not has_finished:
        os._exit(0)  # A normal exit would wait for the solve.
