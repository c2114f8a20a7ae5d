"""The Mapper on its worker thread: solving, drawing the floor plan and saving. No callback waits for any of it."""

import os
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.navigation import confirmed_walls, fuse, keepout_mask
from polylayout_ros.mapping.occupancy import rasterise
from polylayout_ros.mapping.outputs import write_outputs
from polylayout_ros.ros.settings import AllSettings
from polylayout_ros.sources.labels import read_regions

RETRY_PERIOD = 5.0  # Seconds between tries of a solve that fails.


@dataclass(frozen=True)
class Snapshot:
    """One consistent state of the map."""

    layout: Layout
    storey: int = 0
    grid: Grid | None = None  # Fused with the SLAM grid, if there is one.
    keepout: Grid | None = None


class Session:
    """Call `submit`, `post`, `tick` and `close` from the executor. The other methods are jobs for `submit`."""

    def __init__(self, settings: AllSettings, publish: Callable[[Snapshot], None], logger: Any) -> None:
        self.mapper = Mapper(settings.mapper)
        self.snapshot = Snapshot(Layout())
        self.problems: dict[str, str] = {}  # By job: why its last run failed.
        self._settings, self._publish, self._logger = settings, publish, logger
        self._worker = ThreadPoolExecutor(1, "mapper")
        self._posted: dict[str, Callable[[], None]] = {}
        self._background: Future[None] | None = None
        self._next_update = 0.0
        self._plan: Grid | None = None
        self._slam: tuple[Grid, Array] | None = None
        self.map_file = Path(settings.node.map_file).expanduser() if settings.node.map_file else _file_of_this_run()
        self._unsaved = False
        self._next_autosave = time.monotonic() + settings.node.autosave_period

        if self.map_file.exists():
            self.mapper.load(self.map_file)
            logger.info(f"resumed {len(self.mapper.layout.rooms)} rooms from {self.map_file}")
        else:
            logger.info(f"the map will be saved to {self.map_file}; give that as node.map_file to resume it")
        if settings.node.rooms_file:
            self.mapper.set_regions(read_regions(Path(settings.node.rooms_file).expanduser()))

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._worker.submit(job)

    def post(self, name: str, job: Callable[[], None]) -> None:
        """Run a job before the next solve, in place of any of that name that is still waiting."""
        self._posted[name] = job

    def tick(self) -> None:
        """Start whatever background work is due, unless the last is still running."""
        now = time.monotonic()
        if self._background is not None and not self._background.done():
            return
        if self._unsaved and now >= self._next_autosave:
            self._background = self.submit(self._autosave)
        elif (self._posted or self.mapper.stale) and now >= self._next_update:
            self._background = self.submit(self.update)

    def close(self, timeout: float | None) -> bool:
        """Save, and return whether the worker has finished. A save that is cut short leaves the last one whole."""
        self.mapper.interrupted.set()
        saving = self.submit(self._autosave)
        self._worker.shutdown(wait=False)
        if not wait([saving], timeout).done:
            self._logger.warning(f"the worker is still busy after {timeout} s; the last saved map stands")
        elif "autosave" in self.problems:
            self._logger.error(self.problems["autosave"])
        return saving.done()

    def update(self) -> None:
        """Take in what is waiting, solve, and publish. What fails is left in `problems`."""
        for name in list(self._posted):
            with self._reporting(name):
                self._posted.pop(name)()
        if self.mapper.stale:
            self._unsaved = True
            with self._reporting("solve"):
                self.mapper.update()
        self.redraw()
        pause = self._settings.node.update_period
        self._next_update = time.monotonic() + (max(pause, RETRY_PERIOD) if "solve" in self.problems else pause)

    def redraw(self) -> None:
        """Publish the last good layout."""
        with self._reporting("drawing"):
            self.snapshot = self._draw(self.mapper.layout, self.mapper.storey)
            self._publish(self.snapshot)

    def edit(self, change: Callable[[Mapper], None]) -> None:
        change(self.mapper)
        self._unsaved = True
        self.redraw()

    def replace_map(self, change: Callable[[Mapper], None]) -> None:
        """Reset or load. The autosaved map is set aside, since the next autosave would overwrite it."""
        change(self.mapper)
        if self.map_file.exists():
            aside = self.map_file.with_stem(f"{self.map_file.stem}.{time.time():.3f}")
            self.map_file.rename(aside)
            self._logger.info(f"the earlier map is now {aside}")
        self.problems.pop("solve", None)
        self._unsaved = True
        self._autosave()
        self.update()
        self._plan = None  # The old plan has been wiped, and the new one need not keep its bounds.

    def set_slam_grid(self, grid: Grid, world_from_grid: Array) -> None:
        self._slam = grid, world_from_grid

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.mapper.save(path)

    def write_files(self, folder: Path) -> None:
        self.update()
        if not self.snapshot.layout.rooms or self.snapshot.grid is None:
            raise InputError("no room is mapped yet: the diagnostics say why")
        write_outputs(self.snapshot.layout, self.snapshot.grid, folder)

    def _draw(self, layout: Layout, storey: int) -> Snapshot:
        settings = self._settings.grid
        grid = self._plan = rasterise(layout, settings, self._plan, storey)
        if grid is None:
            return Snapshot(layout, storey)
        confirmed = confirmed_walls(layout, grid, settings, storey)
        keepout = keepout_mask(grid, confirmed, settings)
        if self._slam is not None:
            grid = fuse(grid, confirmed, *self._slam, settings, self.snapshot.grid)
        return Snapshot(layout, storey, grid, keepout)

    def _autosave(self) -> None:
        self._next_autosave = time.monotonic() + self._settings.node.autosave_period
        if self._unsaved:
            with self._reporting("autosave"):
                self.save(self.map_file)
                self._unsaved = False

    @contextmanager
    def _reporting(self, job: str) -> Iterator[None]:
        """The node outlives any failure of a job, such as a GPU out of memory, and keeps its last good plan."""
        try:
            yield
        except Exception as error:
            self._logger.debug(traceback.format_exc())
            self.problems[job] = f"{job} failed: {cause_of(error)}"
        else:
            self.problems.pop(job, None)


def _file_of_this_run() -> Path:
    """A new one each time, since today's map frame need not be the last run's."""
    ros_home = Path(os.environ.get("ROS_HOME", "~/.ros")).expanduser()
    return ros_home / "polylayout" / f"{time.strftime('%Y-%m-%d-%H-%M-%S')}-{os.getpid()}.map"


def cause_of(error: BaseException) -> str:
    """One line for the user."""
    line = str(error).partition("\n")[0]
    return line if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {line}"
