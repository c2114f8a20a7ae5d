"""How the node's worker fares as a building grows: the time of an update, and memory, at 1, 5 and 50 rooms.

It uses the scene of `polylayout bench 50x480`. Usage: python scripts/bench_growth.py [WORK_DIR]
"""

import logging
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from polylayout_ros.benchmark.timing import make_scene
from polylayout_ros.ros.session import Session
from polylayout_ros.ros.settings import settings_from
from polylayout_ros.sources.recording import open_recording


def main(work: str = "out/bench") -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = settings_from({"floor_z": 0, "node.map_file": f"{folder}/bench.map"})
        session = Session(settings, lambda _: None, logging.getLogger())
        frames = list(open_recording(make_scene(Path(work), 50, 480), settings.source).frames)
        rooms = list(dict.fromkeys(frame.room for frame in frames))
        seconds = []
        for count, room in enumerate(rooms, 1):
            own = [frame for frame in frames if frame.room == room]
            for batch in (own[:-3], *([frame] for frame in own[-3:])):
                started = time.perf_counter()
                for frame in batch:
                    session.mapper.offer(frame)
                if session.mapper.queued:
                    session.update()
                    seconds += [time.perf_counter() - started] * (len(batch) == 1)
            if count in (1, 5, 50):
                found, megabytes = len(session.mapper.layout.rooms), resource.getrusage(0).ru_maxrss / 1024
                print(
                    f"{found} rooms: {np.median(seconds[-9:]):.3f} s a keyframe, {megabytes:.0f} MB",
                    session.problems or "",
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
