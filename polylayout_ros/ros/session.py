"""The Mapper on its worker thread: solving, drawing the floor plan and saving. No callback waits for any of it."""

import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polylayout_ros.cache import Result
from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.drawer import PlanDrawer
from polylayout_ros.floorplan.files import write_outputs
from polylayout_ros.floorplan.plan import Plans
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.map_file import MapFile
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.perception.perceiver import Perceiver
from polylayout_ros.ros.settings import AllSettings
from polylayout_ros.sources.labels import read_regions

RETRY_PERIOD = 5.0  # Seconds between tries of a solve that fails.


@dataclass(frozen=True)
class Snapshot:
    """One consistent state of the map."""

    layout: Layout
    storey: int = 0
    plans: Plans | None = None  # The floor plan is fused with the SLAM grid, if there is one.
    keepout: Grid | None = None
    room_labels: Grid | None = None

    @property
    def grids(self) -> tuple[Grid | None, ...]:
        """The floor plan, the walls, the keepout mask and the room labels."""
        return *(self.plans or (None, None)), self.keepout, self.room_labels


class Session:
    """Call `submit`, `post`, `tick` and `close` from the executor. The other methods are jobs for `submit`."""

    def __init__(
        self,
        settings: AllSettings,
        publish: Callable[[Snapshot], None],
        logger: Any,
        perceiver: Perceiver | None = None,
    ) -> None:
        self.snapshot = Snapshot(Layout())
        self.problems: dict[str, str] = {}  # By job: why its last run failed.
        self._settings, self._publish, self._logger = settings, publish, logger
        self._worker = ThreadPoolExecutor(1, "mapper")
        self._posted: dict[str, Callable[[], None]] = {}
        self._background: Future[None] | None = None
        self._drawer = PlanDrawer(settings.grid)
        self._next_update = 0.0
        self._next_autosave = time.monotonic() + settings.node.autosave_period

        name, rooms_file = settings.node.map_file, settings.node.rooms_file
        self.file = MapFile(Path(name)) if name else MapFile.of_this_run()
        with ExitStack() as claims:
            with suppress(OSError):  # A map in a read-only folder can still be driven on. Saving it will say why not.
                claims.enter_context(self.file.claimed())
            self.mapper = Mapper(settings.mapper, perceiver, self.file)
            if rooms_file:
                self.mapper.set_regions(read_regions(Path(rooms_file).expanduser()))
            self._claims = claims.pop_all()
        if name:
            self.file.keep()
        if self.file.path.exists():
            logger.info(f"resumed {len(self.mapper.layout.rooms)} rooms from {self.file.path}")
        else:
            logger.info(f"the map will be saved to {self.file.path}; give that as node.map_file to resume it")

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._worker.submit(job)

    def post(self, name: str, job: Callable[[], None]) -> None:
        """Run a job before the next solve, in place of any of that name that is still waiting."""
        self._posted[name] = job

    def tick(self) -> None:
        """Start whatever background work is due, unless the last is still running."""
        if self._background is None or self._background.done():
            self._background = self.submit(self._do_what_is_due)

    def close(self, timeout: float | None) -> bool:
        """Save, and return whether the worker has finished. A save that is cut short leaves the last one whole."""
        self.mapper.interrupted.set()
        saving = self.submit(self._finish)
        self._worker.shutdown(wait=False)
        if not wait([saving], timeout).done:
            self._logger.warning(f"the worker is still busy after {timeout} s; the last saved map stands")
        elif "autosave" in self.problems:
            self._logger.error(self.problems["autosave"])
        return saving.done()

    def update(self) -> None:
        """Take in what is waiting, solve, and publish. What fails is left in `problems`."""
        posted, queued, before = list(self._posted), self.mapper.queued, self.mapper.layout
        for name in posted:
            with self._reporting(name):
                self._posted.pop(name)()
        with self._reporting("solve"):
            self.mapper.update()
        if changed := posted or self.mapper.layout is not before:
            self.redraw()
        pause = self._settings.node.update_period if changed or queued else 0.0
        self._next_update = time.monotonic() + (max(pause, RETRY_PERIOD) if "solve" in self.problems else pause)

    def redraw(self) -> None:
        """Publish the last good layout."""
        with self._reporting("drawing"):
            layout, storey = self.mapper.layout, self.mapper.state.history.storey
            self.snapshot = Snapshot(layout, storey, *self._drawer.draw(layout, storey))
            self._publish(self.snapshot)

    def edit(self, change: Callable[[Mapper], Result]) -> Result:
        result = change(self.mapper)
        self.redraw()
        return result

    def reset(self) -> None:
        self._replaced_map(self.mapper.reset())

    def load(self, path: Path | None) -> None:
        self._replaced_map(self.mapper.load(path))

    def save(self, path: Path | None) -> None:
        self._log_copies(self.mapper.save(path))

    def set_slam_grid(self, grid: Grid, world_from_grid: Array) -> None:
        self._drawer.slam = grid, world_from_grid

    def write_files(self, folder: Path) -> None:
        self.update()
        snapshot = self.snapshot
        if not snapshot.layout.rooms:
            raise InputError("no room is mapped yet: the diagnostics say why")
        write_outputs(snapshot.layout, self._settings.grid, folder, {snapshot.storey: snapshot.plans})

    def _do_what_is_due(self) -> None:
        now = time.monotonic()
        if self.mapper.unsaved and now >= self._next_autosave:
            self._next_autosave = now + self._settings.node.autosave_period
            with self._reporting("autosave"):
                self.save(None)
        if now >= self._next_update:
            self.update()

    def _finish(self) -> None:
        with self._claims, self._reporting("autosave"):
            self._log_copies(self.mapper.close())

    def _replaced_map(self, copies: list[Path]) -> None:
        self._log_copies(copies)
        for job in ("solve", "autosave"):
            self.problems.pop(job, None)
        self._next_update = 0.0
        self.redraw()
        self._drawer.forget_bounds()  # The old plan has been wiped, and the new one need not keep its bounds.

    def _log_copies(self, copies: list[Path]) -> None:
        for copy in copies:
            self._logger.info(f"an earlier map is kept as {copy}")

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


def cause_of(error: BaseException) -> str:
    """One line for the user."""
    line = str(error).partition("\n")[0]
    return line if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {line}"
