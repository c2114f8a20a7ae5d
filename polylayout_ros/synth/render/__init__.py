"""A ray tracer over boxes and instanced meshes, written once for Numba's CPU and CUDA targets."""
