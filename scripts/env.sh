# Source this from bash, after `make setup`, to use the venv and this checkout's colcon workspace.
POLYLAYOUT_CHECKOUT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
POLYLAYOUT_VENV=${POLYLAYOUT_VENV:-$HOME/.cache/polylayout/venv}
# One workspace for each checkout, so that clones that share a venv each run their own code.
POLYLAYOUT_WORKSPACE=$POLYLAYOUT_VENV/workspaces/$(cksum <<<"$POLYLAYOUT_CHECKOUT" | cut -d' ' -f1)

if [ -f "$POLYLAYOUT_VENV/bin/activate" ]; then
  source "$POLYLAYOUT_VENV/bin/activate"
fi
if [ -d "$POLYLAYOUT_VENV/share/ament_index" ]; then  # The ROS wheels make the venv itself a ROS prefix.
  export AMENT_PREFIX_PATH=$POLYLAYOUT_VENV CMAKE_PREFIX_PATH=$POLYLAYOUT_VENV
fi
if [ -f "$POLYLAYOUT_WORKSPACE/install/local_setup.bash" ]; then
  source "$POLYLAYOUT_WORKSPACE/install/local_setup.bash"
fi
