"""Start Nav2 on the floor plan. The mapper, and whatever publishes map -> odom, are started separately."""

import re
import tempfile
from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description import LaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import PushRosNamespace
from launch_ros.substitutions import FindPackageShare


def share(package, path):
    return PathJoinSubstitution([FindPackageShare(package), path])


def merged(base, overlay):
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return overlay
    return base | {key: merged(base.get(key), value) for key, value in overlay.items()}


def start_nav2(context):
    namespace = LaunchConfiguration("namespace").perform(context).strip("/")
    # From Kilted on, the stock file has placeholders that only Nav2's own bringup fills in.
    base = re.sub(r"\w+_ZONE_ENABLED", "false", Path(LaunchConfiguration("params_file").perform(context)).read_text())
    overlay = Path(share("polylayout_ros", "config/nav2.yaml").perform(context)).read_text()
    params = merged(yaml.safe_load(base), yaml.safe_load(overlay))
    whole, local = (params[name][name]["ros__parameters"] for name in ("global_costmap", "local_costmap"))
    # Before Kilted, a relative name would be taken as relative to the costmap.
    whole["static_layer"]["map_topic"] = str(Path("/", namespace, LaunchConfiguration("map_topic").perform(context)))
    local["camera_layer"]["camera"]["topic"] = str(Path("/", namespace, "polylayout/scan"))
    types = {name: local.get(name, {}).get("plugin") for name in [*local.get("plugins", ()), "camera_layer"]}
    if "plugins" in local and all(types.values()):  # Nav2 knows its default layers' types only if there are no others.
        local["plugins"] = sorted(types, key=lambda name: "Inflation" in types[name])
    with tempfile.NamedTemporaryFile("w", prefix="polylayout_nav2_", suffix=".yaml", delete=False) as file:
        yaml.safe_dump(params, file)
    nav2 = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(share("nav2_bringup", "launch/navigation_launch.py")),
        launch_arguments={"params_file": file.name, "namespace": namespace}.items(),
    )
    return [GroupAction([PushRosNamespace(namespace), nav2])]


def generate_launch_description():
    stock = share("nav2_bringup", "params/nav2_params.yaml")
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=stock, description="Your robot's Nav2 parameters."),
            DeclareLaunchArgument("map_topic", default_value="polylayout/floor_plan", description="The floor plan."),
            DeclareLaunchArgument("namespace", default_value="", description="The same as the mapper's."),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Follow /clock."),
            OpaqueFunction(function=start_nav2),
        ]
    )
