"""The node's services. One that needs the worker answers when that is done, and holds up no other callback."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import SetBool, Trigger

from polylayout_ros.cache import Result
from polylayout_ros.corrections import requests
from polylayout_ros.errors import InputError
from polylayout_ros.export.layout_json import layout_file
from polylayout_ros.floorplan.navigation import find_room, goal_in_room
from polylayout_ros.mapping import edits
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.status import ADVICE, Mode
from polylayout_ros.ros.inputs import Inputs
from polylayout_ros.ros.messages import planar_pose
from polylayout_ros.ros.outputs import Outputs
from polylayout_ros.ros.session import Session, cause_of
from polylayout_ros.ros.settings import AllSettings
from polylayout_ros.srv import Correct, DeleteRoom, FreezeRoom, GetRoomGoal, RenameRoom, SetStorey, Undo, UsePath

# A handler takes the request and the response, and returns the response's message or raises.
Handler = Callable[[Any, Any], Awaitable[str]]


class Services:
    def __init__(self, node: Node, settings: AllSettings, session: Session, inputs: Inputs, outputs: Outputs) -> None:
        self.calls_in_flight = 0
        self._node, self._settings, self._session, self._inputs, self._outputs = (
            node,
            settings,
            session,
            inputs,
            outputs,
        )
        handlers: dict[str, tuple[Any, Handler]] = {
            "get_room_goal": (GetRoomGoal, self._get_room_goal),
            "rename_room": (RenameRoom, self._rename_room),
            "freeze_room": (FreezeRoom, self._freeze_room),
            "delete_room": (DeleteRoom, self._delete_room),
            "split_room": (Correct, partial(self._correct, requests.split_room, 2)),
            "merge_rooms": (Correct, partial(self._correct, requests.merge_rooms, 2)),
            "move_wall": (Correct, partial(self._correct, requests.move_wall, 2)),
            "add_door": (Correct, partial(self._correct, requests.add_door, 2)),
            "remove_door": (Correct, partial(self._correct, requests.remove_door, 1)),
            "forbid_area": (Correct, partial(self._correct, requests.forbid_area, None)),
            "apply_layout": (UsePath, self._apply_layout),
            "list_corrections": (Trigger, self._list_corrections),
            "undo": (Undo, self._undo),
            "new_storey": (Trigger, self._new_storey),
            "set_storey": (SetStorey, self._set_storey),
            "pause": (SetBool, self._pause),
            "update": (Trigger, self._update),
            "reset": (Trigger, self._reset),
            "save": (UsePath, self._save),
            "load": (UsePath, self._load),
            "write_files": (UsePath, self._write_files),
        }
        group = ReentrantCallbackGroup()
        self._services = [
            node.create_service(service_type, f"~/{name}", self._callback(handler), callback_group=group)
            for name, (service_type, handler) in handlers.items()
        ]

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    def _callback(self, handler: Handler) -> Callable[[Any, Any], Awaitable[Any]]:
        async def answer(request: Any, response: Any) -> Any:
            self.calls_in_flight += 1
            try:
                if not self._inputs.active:
                    raise InputError("the node is not active: activate it first")
                response.message, response.success = await handler(request, response), True
            except Exception as error:
                response.message, response.success = cause_of(error), False
            self.calls_in_flight -= 1
            return response

        return answer

    async def _on_worker(self, job: Callable[..., Result], *arguments: Any) -> Result:
        """Run a job after the frames that have already arrived, and raise what it raises."""
        self._inputs.flush()
        done = Future(executor=self._node.executor)
        running = self._session.submit(partial(job, *arguments))
        running.add_done_callback(done.set_result)
        await done
        return running.result()

    async def _edit(self, change: Callable[[Mapper], Result]) -> Result:
        return await self._on_worker(lambda: self._session.edit(change))

    async def _edit_room(self, room: str, change: Callable[[Mapper, str], None]) -> None:
        await self._edit(lambda mapper: change(mapper, find_room(mapper.layout, room)))

    async def _get_room_goal(self, request: Any, response: Any) -> str:
        snapshot = self._session.snapshot
        room_id = find_room(snapshot.layout, request.room)
        room = snapshot.layout.rooms[room_id]
        if snapshot.plans is None or room.storey != snapshot.storey:
            raise InputError(f"room {request.room!r} is on storey {room.storey}, and the robot on {snapshot.storey}")
        goal = goal_in_room(
            snapshot.layout, room_id, snapshot.plans.floor_plan, self._settings.grid, self._inputs.position()
        )
        response.pose.header = self._outputs.header()
        response.pose.pose = planar_pose(goal.x, goal.y, room.floor_z, goal.yaw)
        return f"a goal in room {room_id}"

    async def _rename_room(self, request: Any, _: Any) -> str:
        if not (name := request.name.strip()):
            raise InputError("the new name is empty")
        await self._edit_room(request.room, lambda mapper, room_id: mapper.rename(room_id, name))
        return f"renamed {request.room} to {name}"

    async def _freeze_room(self, request: Any, _: Any) -> str:
        await self._edit_room(request.room, lambda mapper, room_id: mapper.freeze(room_id, request.frozen))
        return f"{request.room} is {'frozen' if request.frozen else 'no longer frozen'}"

    async def _delete_room(self, request: Any, _: Any) -> str:
        await self._edit_room(request.room, lambda mapper, room_id: mapper.delete(room_id))
        return f"deleted {request.room}"

    async def _correct(self, make: requests.Request, clicks: int | None, request: Any, response: Any) -> str:
        given = [(point.x, point.y) for point in request.points]
        points = given if given or request.ids else self._inputs.clicks.take(clicks)
        correction = await self._edit(lambda mapper: mapper.correct(make, points, list(request.ids)))
        response.id = correction.id
        return f"correction {correction}"

    async def _apply_layout(self, request: Any, _: Any) -> str:
        apply = partial(edits.apply_layout, path=layout_file(_path(request.path)))
        return "; ".join(await self._edit(lambda mapper: mapper.edit(apply)))

    async def _list_corrections(self, *_: Any) -> str:
        return "; ".join(map(str, self._session.mapper.state.corrections)) or "no corrections"

    async def _undo(self, request: Any, _: Any) -> str:
        undone = await self._edit(lambda mapper: mapper.undo(request.id))
        return "; ".join(f"undid {each}" for each in undone)

    async def _new_storey(self, *_: Any) -> str:
        await self._edit(lambda mapper: mapper.set_storey())
        return f"mapping storey {self._session.snapshot.storey}"

    async def _set_storey(self, request: Any, _: Any) -> str:
        await self._edit(lambda mapper: mapper.set_storey(request.storey))
        where, mode = f"on storey {self._session.snapshot.storey}", self._session.mapper.mode
        return where if mode is Mode.MAPPING else f"{where}; {ADVICE[mode]}"

    async def _pause(self, request: Any, _: Any) -> str:
        self._inputs.paused = request.data
        return "images are ignored" if request.data else "images are used"

    async def _update(self, *_: Any) -> str:
        await self._on_worker(self._session.update)
        if problem := self._session.problems.get("solve"):
            raise InputError(problem)
        return f"{len(self._session.snapshot.layout.rooms)} rooms"

    async def _reset(self, *_: Any) -> str:
        await self._on_worker(self._session.reset)
        self._inputs.stream.forget_first_pose()
        return "the map is empty"

    async def _save(self, request: Any, _: Any) -> str:
        path = _path(request.path) if request.path else None
        await self._on_worker(self._session.save, path)
        saved, mode = f"saved {path or self._session.file.path}", self._session.mapper.mode
        return saved if mode is Mode.MAPPING else f"{saved}, with nothing new: {ADVICE[mode]}"

    async def _load(self, request: Any, _: Any) -> str:
        path = _path(request.path) if request.path else None
        await self._on_worker(self._session.load, path)
        self._inputs.stream.forget_first_pose()
        return f"loaded {len(self._session.snapshot.layout.rooms)} rooms from {path or self._session.file.path}"

    async def _write_files(self, request: Any, _: Any) -> str:
        folder = _path(request.path)
        await self._on_worker(self._session.write_files, folder)
        written = f"wrote layout.json, plan.png, map.yaml, walls.yaml and their images to {folder}"
        return "; ".join([written, *self._session.problems.copy().values()])


def _path(text: str) -> Path:
    if not text:
        raise InputError("the path is empty")
    return Path(text).expanduser().absolute()
