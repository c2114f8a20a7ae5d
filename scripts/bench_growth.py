"""The time of one more keyframe in the node's worker, from the network's output to the published messages.

By default the same keyframes are timed with 2 rooms mapped, with 50, and after eight hours of driving among those, in
the scene of `polylayout bench 50x480`. Given bags, it times each keyframe of those instead.
Usage: python scripts/bench_growth.py [BAG...]
"""

import logging
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rclpy

from polylayout_ros.benchmark.timing import make_scene
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.mapping.state import MapState
from polylayout_ros.perception.evidence import KeyframeEvidence
from polylayout_ros.perception.perceiver import CachingPerceiver, choose_device
from polylayout_ros.ros.outputs import Outputs
from polylayout_ros.ros.session import Session
from polylayout_ros.ros.settings import settings_from
from polylayout_ros.sources.recording import open_recording

SPEED, STEP = 0.3, 0.11  # Metres a second; and metres, so that each pose is a row of the trajectory.


class TimedPerceiver(CachingPerceiver):
    seconds = 0.0  # In all.

    def perceive(self, frames: Sequence[Frame]) -> list[KeyframeEvidence | InputError]:
        started, results = time.perf_counter(), super().perceive(frames)
        self.seconds += time.perf_counter() - started
        return results


@contextmanager
def new_session(perceiver: TimedPerceiver, **parameters: object) -> Iterator[Session]:
    outputs = Outputs(node := rclpy.create_node("bench_growth"), lambda: "map")
    outputs.set_active(True)
    with tempfile.TemporaryDirectory() as folder:
        settings = settings_from({"keyframes.queue": 1000, "node.map_file": f"{folder}/bench.map"} | parameters)
        yield (session := Session(settings, outputs.publish_map, logging.getLogger(), perceiver))
        session.close(None)
    outputs.close()
    node.destroy_node()


def report(name: str, session: Session, perceiver: TimedPerceiver, frames: Iterable[Frame]) -> None:
    seconds = []
    for frame in frames:
        session.mapper.offer(frame)
        if session.mapper.queued:
            started = time.perf_counter() - perceiver.seconds
            session.update()
            seconds.append(time.perf_counter() - perceiver.seconds - started)
    median, most = 1000 * np.quantile(seconds, [0.5, 0.9])
    print(f"{name}: median {median:.0f} ms, nine in ten of {len(seconds)} within {most:.0f} ms", session.problems or "")


def drive(state: MapState, hours: float) -> None:
    """From a random place in one room to one in a neighbour. Walls are no obstacle, which makes the path costlier."""
    middles = np.array([room.solved.prism.shape.centroid.coords[0] for room in state.rooms.values()])
    random, place, stamp = np.random.default_rng(0), middles[0], 0.0
    while stamp < 3600 * hours:
        goal = random.choice(middles[np.linalg.norm(middles - place, axis=1) < 6]) + random.uniform(-1, 1, 2)
        for place_on_way in np.linspace(place, goal, int(np.linalg.norm(goal - place) / STEP) + 1):
            state.history.track(stamp := stamp + STEP / SPEED, rigid(np.eye(3), [*place_on_way, 0]), jumped=False)
        place = goal


def main(*bags: str) -> None:
    rclpy.init()
    settings = Settings()
    perceiver = TimedPerceiver(settings.network, choose_device(settings.device), settings.solver.map_channels)
    for bag in bags:
        with new_session(perceiver) as session:
            report(bag, session, perceiver, open_recording(Path(bag), settings.source).frames)
    if bags:
        return
    frames = list(open_recording(make_scene(Path("out/bench"), 50, 480), settings.source).frames)
    rooms = list(dict.fromkeys(frame.room for frame in frames))
    timed = [frame for room in rooms[:2] for frame in [each for each in frames if each.room == room][-4:]]
    for name, count, hours in [("2 rooms", 2, 0), ("50 rooms", 50, 0), ("After eight hours", 50, 8)]:
        with new_session(perceiver, floor_z=0) as session:
            for frame in frames:
                if frame.room in rooms[:count] and frame not in timed:
                    session.mapper.offer(frame)
            session.update()
            session.edit(lambda mapper, hours=hours: mapper.edit(lambda state, _: drive(state, hours)))
            report(name, session, perceiver, timed)


if __name__ == "__main__":
    main(*sys.argv[1:])
