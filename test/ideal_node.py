"""The node's real worker with a perfect network, and without ROS."""

import errno
import logging
import os
from contextlib import contextmanager
from unittest import mock

from ideal_world import IdealPerceiver, Robot, two_rooms

from polylayout_ros.mapping.map_file import MapFile
from polylayout_ros.ros.session import Session
from polylayout_ros.ros.settings import settings_from


def rooms_in(path):
    return list(MapFile(path).read().rooms)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def full_disk(after=0):
    """Room for that many more files. Tests may run as root, whom no permission stops."""
    error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch("os.fsync", side_effect=[None] * after + [error] * 99):
        yield


class IdealNode:
    def __init__(self, map_file="", truth=None):
        values = {"device": "cpu", "keyframes.queue": 999, "node.map_file": str(map_file), "node.update_period": 0}
        self.published, self.robot, self._is_open = [], Robot(), True
        perceiver = IdealPerceiver(truth or two_rooms())
        self.session = Session(settings_from(values), self.published.append, logging.getLogger(), perceiver)
        self.mapper, self.problems = self.session.mapper, self.session.problems
        self.reset, self.load, self.save = self.session.reset, self.session.load, self.session.save
        self.session.redraw()
        self.published.clear()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def rooms(self):
        return list(self.mapper.layout.rooms)

    def drive(self, *arguments):
        """See Robot.frames. Then one update."""
        for frame in self.robot.frames(*arguments):
            self.mapper.offer(frame)
        self.session.update()
        return self

    def tick(self):
        """The node's timer, and whatever it starts."""
        self.session.tick()
        self.session.submit(lambda: None).result()

    @contextmanager
    def spoiling_one_keyframe(self):
        """The network's next output has NaN in it, as after an overflow."""
        perceive, spoilt = self.mapper.perceiver.perceive, []

        def spoiling(frames):
            results = perceive(frames)
            if not spoilt:
                spoilt.append(results[0])
                results[0].evidence.scan.log_distance[:] = float("nan")
            return results

        with mock.patch.object(self.mapper.perceiver, "perceive", spoiling):
            yield

    def failing_solves(self):
        return mock.patch("polylayout_ros.solver.solve.stepped", side_effect=RuntimeError("out of memory"))

    def close(self):
        if self._is_open:
            self._is_open = False
            assert self.session.close(timeout=None)
