"""From each released format of a saved map to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polylayout_ros.mapping.older_floor_scans import format_2_scan
from polylayout_ros.mapping.schema import H, SavedFloorScan, T
from polylayout_ros.perception.evidence import AT_OBJECT, Evidence, Scan
from polylayout_ros.solver.mounts import USUAL_ERROR

Document = dict[str, Any]


def _from_format_1(document: Document) -> Document:
    def keyframe(old: Document) -> Document:
        evidence = old.pop("evidence")
        return evidence.pop("scan") | evidence | old

    def room(old: Document) -> Document:
        solved, survey = old.pop("solved"), old.pop("survey")
        renamed = {"wall_evidence": survey | {"measured": survey["seen"]}, "columns": old.pop("slices")}
        return solved.pop("prism") | solved | renamed | old

    old = document["atlas"]
    history = old.pop("journey")
    keyframes = {number: keyframe(entry) for number, entry in old["keyframes"].items()}
    return old | {
        "trajectory": history["trail"]["rows"],
        "storey": history["storey"],
        "storey_heights": history["storey_heights"],
        "poses": history["poses"],
        "pose_rows": history["steps"],
        "pose_storeys": history["storeys"],
        "keyframes": keyframes,
        "rooms": {room_id: room(entry) for room_id, entry in old["rooms"].items()},
        "world_from_plan": np.eye(4),
        "scale": 1.0,
        "floor_scans": _floor_scans_of_format_1(keyframes, history, old["sensors"]),
    }


def _floor_scans_of_format_1(keyframes: Document, history: Document, sensors: list[str | None]) -> Document:
    scans = {}
    for number, keyframe in keyframes.items():
        scan = Scan(keyframe["rays"], keyframe["log_distance"], keyframe["precision"], keyframe["normal"])
        evidence = Evidence(keyframe["intrinsics"], scan, keyframe["segments"], keyframe["seen"])
        if evidence.is_finite:
            pose = history["poses"][int(number)] @ keyframe["camera_from_upright"]
            scans[number] = format_2_scan(evidence, pose) | {
                "plan_from_camera": pose,
                "mount": sensors.index(keyframe["sensor"]),
                "floor_z": None,
                "row": int(history["steps"][int(number)]),
                "stamp": None,
            }
    return scans


def _from_format_2(document: Document) -> Document:
    for scan in document["floor_scans"].values():
        level_from_camera = scan["plan_from_camera"][:3, :3]
        x, y, z = np.moveaxis(scan.pop("rays") @ level_from_camera.T, 2, 0)
        first, end, lowest = np.arcsin(z.clip(-1, 1))
        sigma = 0.0045 * (scan["ending"] == AT_OBJECT)  # It took an object's foot to be that much less sure.
        end, sigma, ending = (np.tile(row, (H, 1)) for row in (end, sigma, scan["ending"]))
        scan |= {"level_from_camera": level_from_camera, "azimuth": np.arctan2(y[1], x[1]), "first": first}
        scan |= {"lowest": lowest, "end": end, "behind": end, "sigma": sigma, "ending": ending}
    return document


def _from_format_3(document: Document) -> Document:
    for room in document["rooms"].values():
        room |= {"slanted": (), "partitions": np.zeros((0, 2, 2))}
    return document | {"doors": []}


def _from_format_4(document: Document) -> Document:
    for entry in (*document["keyframes"].values(), *document["floor_scans"].values()):
        entry["motion"] = np.zeros((T, 6), np.float32)
    mounts = np.pad(document["mounts"], ((0, 0), (0, 3)))
    return document | {"mounts": mounts, "mount_sigmas": np.tile(USUAL_ERROR, (len(mounts), 1)), "setups": {}}


def _from_format_5(document: Document) -> Document:
    outdated = []
    for number, keyframe in document["keyframes"].items():
        scan = document["floor_scans"].get(number)
        if scan and scan["row"] == document["pose_rows"][int(number)]:
            keyframe["floor_scan"] = {name: scan[name] for name in SavedFloorScan.model_fields}
        else:  # A later view has taken its floor scan's place.
            keyframe["floor_scan"] = None
            outdated.append(int(number))
    for scan in document["floor_scans"].values():
        scan["earlier_rows"] = ()
    trajectory = np.column_stack([document["trajectory"], np.arange(len(document["trajectory"]))])
    return document | {"trajectory": trajectory, "outdated": outdated, "corrections": [], "corrections_made": 0}


# By format: the step that turns its document into one of the next format.
MIGRATIONS: dict[int, Callable[[Document], Document]] = {
    1: _from_format_1,
    2: _from_format_2,
    3: _from_format_3,
    4: _from_format_4,
    5: _from_format_5,
}
