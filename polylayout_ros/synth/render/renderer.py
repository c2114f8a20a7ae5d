"""The passes of the ray tracer, in order."""

from copy import copy
from dataclasses import dataclass, field

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.synth.render import records
from polylayout_ros.synth.render.bvh import build_tree
from polylayout_ros.synth.render.devices import Cpu, Device
from polylayout_ros.synth.render.lighting import sample_light, smooth_light
from polylayout_ros.synth.render.records import Canvas, Scene
from polylayout_ros.synth.render.shading import shade
from polylayout_ros.synth.render.visibility import find_headroom, find_hit, list_candidates, probe_hit

_LIGHT_SAMPLE_ROWS = 84


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera  # In a panorama, fx and fy are pixels per radian of longitude and latitude.
    building_from_camera: Array  # (4, 4)
    exits: Array = field(default_factory=lambda: np.zeros(0, records.RECTANGLE))  # The open doors of its room.
    panoramic: bool = False


@dataclass(frozen=True, eq=False)
class Picture:
    radiance: Array  # (height, width, 3) linear RGB
    depth: Array  # (height, width) metres: along the optical axis, or in a panorama along the ray.
    seen: Array  # (height, width) records.Seen
    ground: Array  # (height, width) records.Ground
    headroom: Array  # (height, width) metres that are clear above the floor, if asked for; 0 elsewhere.


class Renderer:
    def __init__(self, scene: Scene, device: Device):
        self._device, self._solids = device, scene.solids
        self._scene = Scene(*map(device.upload, scene))

    def render(self, view: View, with_headroom: bool = False) -> Picture:
        device, scene = self._device, self._scene
        canvas = Canvas(*map(device.upload, _blank_canvas(view)))
        device.run(list_candidates, canvas.tiles.shape, scene, canvas)
        device.run(find_hit, canvas.hits.shape, scene, canvas)
        device.run(sample_light, canvas.samples.shape, scene, canvas)
        device.run(smooth_light, canvas.samples.shape, scene, canvas)
        device.run(shade, canvas.hits.shape, scene, canvas)
        if with_headroom:
            device.run(find_headroom, canvas.hits.shape, scene, canvas)
        radiance, hits, *labels = map(
            device.download, (canvas.radiance, canvas.hits, canvas.seen, canvas.ground, canvas.headroom)
        )
        return Picture(radiance, hits["depth"], *labels)

    def among(self, solids: Array) -> "Renderer":
        """For the same scene with some more solids in it."""
        if not len(solids):
            return self
        renderer, solids = copy(self), np.concatenate([self._solids, solids]).view(records.SOLID)
        nodes, order = build_tree(solids["low"], solids["high"], leaf_size=2)
        upload = self._device.upload
        renderer._scene = self._scene._replace(nodes=upload(nodes), solids=upload(solids[order]))
        return renderer


def probe(scene: Scene, view: View) -> tuple[Array, Array]:
    """A Picture's depth and seen alone. Always on the CPU, so that the choice of views never depends on the device."""
    canvas = _blank_canvas(view)
    Cpu().run(probe_hit, canvas.hits.shape, scene, canvas)
    return canvas.hits["depth"], canvas.seen


def _blank_canvas(view: View) -> Canvas:
    camera, (right, down, forward, origin) = view.camera, view.building_from_camera[:3].T
    stride = max(2, round(camera.height / _LIGHT_SAMPLE_ROWS / (2 if view.panoramic else 1)))
    intrinsics = camera.fx, camera.fy, camera.cx, camera.cy

    def cells(size: int) -> tuple[int, int]:
        return -(-camera.height // size), -(-camera.width // size)

    return Canvas(
        np.array([(origin, right, down, forward, *intrinsics, view.panoramic, stride, len(view.exits))], records.VIEW),
        view.exits,
        np.empty((*cells(records.TILE_SIZE), records.TILE_CAPACITY), records.CANDIDATE),
        np.empty(cells(1), records.HIT),
        np.empty(cells(1), np.uint8),
        np.empty(cells(1), np.uint8),
        np.zeros(cells(1), np.float32),
        np.zeros(cells(stride), records.SAMPLE),
        np.empty(cells(stride), records.SAMPLE),
        np.empty((*cells(1), 3), np.float32),
    )
