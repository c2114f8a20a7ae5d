import os
import tempfile

ROS_HOME = tempfile.TemporaryDirectory()  # For logs and autosaved maps.

# Set before rclpy or any node process starts: traffic stays on this machine and in a domain of its own.
os.environ.update(
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
    ROS_DOMAIN_ID=str(50 + os.getpid() % 50),
    ROS_HOME=ROS_HOME.name,
    ROS_PYTHON_CHECK_FIELDS="1",
)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
