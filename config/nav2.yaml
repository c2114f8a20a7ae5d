# What Nav2 must change to drive on the floor plan. navigation.launch.py lays this over a whole Nav2 parameter file,
# by default that of the installed nav2_bringup, because no one file suits Humble, Jazzy and Kilted.
# robot_radius must be the same there as the mapper's grid.robot_radius; both default to 0.22 m.
global_costmap:
  global_costmap:
    ros__parameters:
      track_unknown_space: true  # Otherwise unseen space is free.
      static_layer:
        map_topic: /polylayout/floor_plan
        map_subscribe_transient_local: true

# The controller sees an obstacle as soon as the network has read the image. The launch file adds this layer to your
# `plugins`, before inflation. It stays out of the global costmap, where its rays would turn unknown space free.
local_costmap:
  local_costmap:
    ros__parameters:
      camera_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: camera
        camera:
          topic: /polylayout/scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true  # An infinite range is clear floor.
          min_obstacle_height: -1.0  # The scan is at the height of the base frame, which may be that of the floor.
          max_obstacle_height: 2.0
        min_obstacle_height: -1.0

planner_server:
  ros__parameters:
    GridBased:
      allow_unknown: false  # Otherwise a plan may leave by one door and travel outside the building.
      tolerance: 0.1  # With the stock 0.5 m, a plan to a blocked goal may end on the wrong side of a wall.
