cmake_minimum_required(VERSION 3.20)
project(polylayout_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Door.msg
  msg/Layout.msg
  msg/Obstacle.msg
  msg/Partition.msg
  msg/Room.msg
  msg/Wall.msg
  msg/Window.msg
  srv/Correct.srv
  srv/DeleteRoom.srv
  srv/FreezeRoom.srv
  srv/GetRoomGoal.srv
  srv/RenameRoom.srv
  srv/SetStorey.srv
  srv/Undo.srv
  srv/UsePath.srv
  DEPENDENCIES geometry_msgs std_msgs
)

# rosidl has already called ament_python_install_package, and a second call is an error.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}" PATTERN "*.pyc" EXCLUDE)
install(PROGRAMS scripts/mapper_node scripts/play_bag DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
