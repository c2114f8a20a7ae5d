"""The installed node in its own process, and a second node that talks to it over DDS."""

import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rclpy
from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from polylayout_ros.geometry.grid import Grid
from polylayout_ros.ros.qos import LATCHED, profile

DRIVE = Path(__file__).parents[1] / "demo/drive"
QUICK = {"network.tokens": 192}  # Half the time. The accuracy of the default is tested without ROS.
PATIENCE = 120  # Seconds. Only a failing test waits this long.


def points_of(points):
    return np.reshape([[point.x, point.y, point.z] for point in points], (-1, 3))


def grid_of(message):
    info = message.info
    cells = np.array(message.data, np.int8).reshape(info.height, info.width)
    return Grid(cells, (info.origin.position.x, info.origin.position.y), info.resolution)


def node_command(namespace, parameters, remaps=()):
    executable = Path(get_package_prefix("polylayout_ros"), "lib/polylayout_ros/mapper_node")
    command = [executable, "--ros-args", "-r", f"__ns:=/{namespace}"]
    command += [part for remap in remaps for part in ("-r", remap)]
    return command + [part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")]


class Probe(Node):
    def __init__(self, namespace, process, log_file):
        super().__init__("probe", namespace=namespace)
        self.process, self._log_file = process, log_file
        self._diagnostics = self.listen("diagnostics", DiagnosticArray, profile(1))

    @property
    def log(self):
        return self._log_file.read_text()

    def check_alive(self):
        assert self.process.poll() is None, self.log

    def wait(self, condition, meanwhile=None):
        """Spin until the condition gives something, and return that. `meanwhile` runs ten times a second."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            self.check_alive()
            assert time.monotonic() < deadline, self.log
            if meanwhile:
                meanwhile()
            self.spin_for(0.1 if meanwhile else 0.01)
        return result

    def spin_for(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            rclpy.spin_once(self, timeout_sec=left)

    def listen(self, topic, message_type, qos=LATCHED):
        """A list that fills with the topic's messages."""
        messages = []
        self.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def latched(self, name, message_type):
        """What a subscriber that comes only now is given."""
        messages = []
        subscription = self.create_subscription(message_type, f"polylayout/{name}", messages.append, LATCHED)
        self.wait(lambda: messages)
        self.destroy_subscription(subscription)
        return messages[-1]

    def advertise(self, topic, message_type, qos=LATCHED):
        """A publisher that the node has subscribed to."""
        publisher = self.create_publisher(message_type, topic, qos)
        self.wait(publisher.get_subscription_count)
        return publisher

    def start_call(self, service, service_type, **fields):
        client = self.create_client(service_type, f"polylayout/{service}")
        self.wait(client.service_is_ready)
        return client.call_async(service_type.Request(**fields))

    def call(self, service, service_type, **fields):
        return self.wait(self.start_call(service, service_type, **fields).result)

    def status(self):
        """The values of the next diagnostics, with their summary under "message"."""
        self.spin_for(0.05)
        self._diagnostics.clear()
        self.wait(lambda: self._diagnostics)
        return self.last_status()

    def last_status(self):
        statuses = self._diagnostics[-1].status if self._diagnostics else []
        values = {pair.key: pair.value for status in statuses for pair in status.values}
        values["level"] = statuses[0].level if statuses else None
        return values | {"message": " ".join(status.message for status in statuses)}

    def wait_to_be_told(self, words, meanwhile=None):
        """Wait until both the diagnostics and the log have these words, and return the diagnostics."""
        self.wait(lambda: words in self.last_status()["message"] and words in self.log, meanwhile)
        return self.last_status()

    def stop(self, number=signal.SIGINT):
        """Signal the node, which has the five seconds that launch would give it, and return its exit status."""
        self.process.send_signal(number)
        return self.process.wait(5)


@contextmanager
def running(command, namespace, folder):
    log_file = folder / f"{namespace}.log"
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with log_file.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as process:
        probe = Probe(namespace, process, log_file)
        try:
            yield probe
        finally:
            process.terminate()
            probe.destroy_node()
            rclpy.shutdown()
    assert "Traceback" not in probe.log, probe.log


def running_node(namespace, folder, parameters, remaps=()):
    return running(node_command(namespace, parameters, remaps), namespace, folder)
