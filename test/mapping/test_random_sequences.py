"""Whatever happens to a mapper, in whatever order, its file opens and holds a whole state."""

from contextlib import ExitStack, nullcontext
from unittest import mock

import numpy as np
import pytest
from ideal_node import contents, full_disk
from ideal_world import IdealMapper, base_pose, spin, two_rooms

from polylayout_ros.errors import InputError
from polylayout_ros.mapping.map_file import MapFile
from polylayout_ros.mapping.storage import encode_map

STEPS = 60


class Sequence:
    """Each action returns the map that the mapper's own file must then hold, or None if it must not have changed."""

    def __init__(self, seed, folder):
        self.random, self.folder = np.random.default_rng(seed), folder
        self.home, self.other = folder / "home.map", folder / "other.map"
        self.mapper = IdealMapper(two_rooms(), file=MapFile(self.home))

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def drive(self):
        frame_error = self.pick([None] * 5 + [base_pose(0, 0.8, 0), base_pose(40, 0, 0)])
        poses = spin(*self.pick([(2, 1.5), (3, 1), (6, 1.5)]), 8)
        self.mapper.drive(poses[: self.random.integers(3, 9)], frame_error)

    def save(self):
        self.mapper.save()
        return encode_map(self.mapper.state)

    def save_elsewhere(self):
        self.mapper.save(self.other)
        assert self.other.read_bytes() == encode_map(self.mapper.state)

    def load(self):
        path = self.pick([self.home, self.other, self.folder / "missing.map"])
        content = path.read_bytes() if path.exists() else None
        self.replacing(lambda: self.mapper.load(path))
        return content

    def reset(self):
        self.replacing(self.mapper.reset)
        assert not self.mapper.state.keyframes
        return encode_map(self.mapper.state)

    def restart(self):
        self.mapper.close()
        content = self.home.read_bytes() if self.home.exists() else None
        assert content == encode_map(self.mapper.state) or not self.mapper.state.keyframes
        self.mapper = IdealMapper(two_rooms(), file=MapFile(self.home))
        return content

    def edit(self):
        room_id, mapper = self.pick([*self.mapper.layout.rooms, "no such room"]), self.mapper
        edits = [
            lambda: mapper.rename(room_id, f"name {self.random.integers(99)}"),
            lambda: mapper.freeze(room_id, self.pick([True, False])),
            lambda: mapper.delete(room_id),
            mapper.set_storey,
        ]
        self.pick(edits)()

    def replacing(self, action):
        before, had_keyframes = encode_map(self.mapper.state), bool(self.mapper.state.keyframes)
        copies = action()
        assert (before in [copy.read_bytes() for copy in copies]) == had_keyframes


@pytest.mark.parametrize("seed", range(3))
def test_the_file_holds_the_state_before_a_write_or_the_one_after_it(seed, tmp_path):
    run, outcomes = Sequence(seed, tmp_path), set()
    for _ in range(STEPS):
        action = run.pick(
            [run.drive] * 4 + [run.edit] * 2 + [run.save, run.save_elsewhere, run.load, run.reset, run.restart]
        )
        disk = full_disk(run.pick([0, 1])) if run.random.random() < 0.3 else nullcontext()
        on_disk, in_memory, layout = contents(tmp_path), encode_map(run.mapper.state), run.mapper.layout
        try:
            with disk:
                expected = action() or on_disk.get(run.home)
        except (InputError, OSError, KeyError):
            outcomes.add("failed")
            assert contents(tmp_path) == on_disk
            assert encode_map(run.mapper.state) == in_memory and run.mapper.layout is layout
        else:
            assert contents(tmp_path).get(run.home) == expected
        update(run, solves=run.random.random() < 0.75)
        for path in tmp_path.glob("*.map"):
            outcomes.add("rooms saved" if MapFile(path).read().rooms else "empty")
    assert outcomes >= {"failed", "rooms saved"}


def update(run, solves):
    """A solve that fails, or a drive that does not fit, leaves the rooms as they were."""
    rooms, layout = dict(run.mapper.state.rooms), run.mapper.layout
    with ExitStack() as stack:
        if not solves:
            stack.enter_context(mock.patch("polylayout_ros.solver.solve.stepped", side_effect=MemoryError))
        try:
            run.mapper.update()
        except (MemoryError, InputError):
            assert run.mapper.state.rooms == rooms and run.mapper.layout is layout
    assert run.mapper.layout.rooms.keys() == run.mapper.state.rooms.keys()
