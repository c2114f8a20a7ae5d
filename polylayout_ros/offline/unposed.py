"""Mapping a video, or photographs with no poses."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.offline.frames import DisagreementError
from polylayout_ros.offline.photo_sets import in_plan
from polylayout_ros.offline.recordings import Run, map_recording, mapper_for
from polylayout_ros.perception.perceiver import Perceiver, choose_device
from polylayout_ros.perception.threads import cap_threads
from polylayout_ros.progress import Progress
from polylayout_ros.reconstruction.features import centred_camera
from polylayout_ros.reconstruction.walk import Walk
from polylayout_ros.rooms.heights import USUAL_CAMERA_HEIGHT
from polylayout_ros.sources.drops import Tally
from polylayout_ros.sources.lens import Lens
from polylayout_ros.sources.recording import Recording
from polylayout_ros.sources.unposed import Unposed
from polylayout_ros.sources.video import Packed


def map_unposed(source: Unposed, settings: Settings, progress: Progress) -> Run:
    source.check_scale(settings.camera_height or settings.ceiling_height)
    cap_threads(settings.network.threads)  # The video is read before the network is loaded.
    tally = Tally()
    walk, images = _walk_of(source, settings, tally, progress)
    rooms = dict(zip(source.names, source.labels.for_names(source.names)[0], strict=True))
    frames = _frames(walk, images, rooms, settings.camera_height or USUAL_CAMERA_HEIGHT)
    recording = Recording(frames, len(frames), False, source.labels.regions, tally.drops, tally.advice, tally.notes)
    if settings.camera_height:
        settings = settings.model_copy(update={"camera_height": None, "floor_z": 0.0})
    try:
        run = map_recording(recording, mapper_for(recording, settings), on_frame=progress.stage("Mapping", len(frames)))
    except DisagreementError:
        raise InputError(
            f"{source.path} shows no room that fits the camera's motion and the height that was given: "
            "is it a walk through a building, and is that height in metres?"
        ) from None
    notes = {subject: note for subject, note in run.notes.items() if subject not in ("floor", "scale")}
    upright_from_camera = rigid(yaw_rotation(-walk.quarters * np.pi / 2))
    placed = in_plan(frames, run.layout.world_from_plan)
    names = walk.names[walk.is_posed].tolist()
    poses = {name: frame.world_from_camera @ upright_from_camera for name, frame in zip(names, placed, strict=True)}
    return replace(run, notes=_account(walk) | notes, poses=poses)


def _walk_of(source: Unposed, settings: Settings, tally: Tally, progress: Progress) -> tuple[Walk, dict[str, Packed]]:
    """With its images, by name."""
    on_image = progress.stage("Reading", source.count)
    if walk := Walk.cached(source.fingerprint):
        return walk, {still.name: Packed.of(still.image) for still in source.stills(tally, on_image, set(walk.names))}

    from polylayout_ros.reconstruction.pipeline import RefusedError, describe, reconstruct  # Only this needs pycolmap.

    views = describe(source.stills(tally, on_image))
    try:
        walk = reconstruct(views, Perceiver(settings.network, choose_device(settings.device)), progress)
    except RefusedError as reason:
        raise InputError(f"{source.path} {reason}") from None
    walk.keep(source.fingerprint)
    return walk, {view.name: view.image for view in views}


def _frames(walk: Walk, images: Mapping[str, Packed], rooms: Mapping[str, str | None], height: float) -> list[Frame]:
    (focal, k1), frames = walk.lens.tolist(), []
    points = np.split(height * walk.points, np.searchsorted(walk.viewers, np.arange(1, len(walk.names))))
    for view in np.flatnonzero(walk.is_posed):
        name, pose = str(walk.names[view]), walk.world_from_camera[view].copy()
        image = images[name].turned(walk.quarters)
        lens = Lens(centred_camera(*image.size, focal), (k1,))
        pose[:3, 3] *= height
        title, load = name if np.isnan(walk.seconds[view]) else f"frame {name}", _loader(image, lens)
        frames.append(Frame(title, lens.pinhole, pose, load, rooms.get(name), floor_z=0.0, points=points[view]))
    return frames


def _loader(image: Packed, lens: Lens) -> Callable[[], Array]:
    return lambda: lens.undistort(image.unpack())


def _account(walk: Walk) -> dict[str, str]:
    view_deg = np.degrees(2 * np.arctan(0.5 / walk.lens[0]))
    notes = {"poses": f"found for {walk.is_posed.sum()} of {len(walk.names)} views, with a lens {view_deg:.0f}° wide"}
    if (unjoined := walk.on_storey & ~walk.is_posed).any():
        notes["left out"] = f"{_spans(walk, unjoined)}, where too little in view joins them to the rest"
    if not walk.on_storey.all():
        notes["storeys"] = f"{_spans(walk, ~walk.on_storey)} left out, as not on the main storey; map each by itself"
    return notes


def _spans(walk: Walk, marked: Array) -> str:
    """Each run of views, by its times or its photographs' names."""
    labels = [
        name if np.isnan(time) else f"{time // 60:.0f}:{time % 60:04.1f}"
        for name, time in zip(walk.names, walk.seconds.round(1), strict=True)
    ]
    runs = np.flatnonzero(np.diff(np.r_[False, marked, False])).reshape(-1, 2)
    return ", ".join(" to ".join(dict.fromkeys([labels[start], labels[end - 1]])) for start, end in runs)
