"""Frames of one pinhole camera, written as each kind of photo set."""

import json
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import yaml
from scipy.spatial.transform import Rotation

BARREL = (-0.25, 0.08, 0.002, -0.001, -0.01)
# Each model's kind of lens, its terms in OpenCV's order, and those that COLMAP lists.
COLMAP_LENSES = {
    "PINHOLE": ("plumb_bob", (), ()),
    "SIMPLE_PINHOLE": ("plumb_bob", (), ()),
    "SIMPLE_RADIAL": ("plumb_bob", (-0.12, 0, 0, 0), (0,)),
    "RADIAL": ("plumb_bob", (-0.2, 0.06, 0, 0), (0, 1)),
    "OPENCV": ("plumb_bob", BARREL[:4], range(4)),
    "FULL_OPENCV": ("plumb_bob", (0.3, 0.05, 0.002, 0, 0, 0.55, 0.1, 0.01), range(8)),
    "OPENCV_FISHEYE": ("equidistant", (0.05, -0.01, 0, 0), range(4)),
    "SIMPLE_RADIAL_FISHEYE": ("equidistant", (0.08, 0, 0, 0), (0,)),
    "RADIAL_FISHEYE": ("equidistant", (0.08, -0.02, 0, 0), (0, 1)),
}


def through_lens(camera, model, terms):
    """The widest such lens that sees nothing outside the plain picture, and the change that it makes."""
    if not terms:
        return camera, lambda rgb: rgb
    for zoom in np.arange(1, 2, 0.02):
        lens = replace(camera, fx=zoom * camera.fx, fy=zoom * camera.fy)
        pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))).astype(float)
        undistort = partial(_undistort, lens=lens, model=model, terms=np.array(terms), view=camera)
        border = undistort(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]))
        if (border >= 0).all() and (border <= [camera.width - 1, camera.height - 1]).all():
            table = undistort(pixels).astype(np.float32)
            return lens, lambda rgb, table=table: cv2.remap(rgb, table, None, cv2.INTER_CUBIC)
    raise ValueError("the lens is too wide for the plain camera")


def _undistort(pixels, lens, model, terms, view):
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
    return undistort(pixels.reshape(-1, 1, 2), lens.matrix, terms, P=view.matrix).reshape(pixels.shape)


def write_calibration(path, camera, terms=()):
    """As camera_calibration saves it."""
    matrices = {"camera_matrix": camera.matrix, "distortion_coefficients": np.array([terms or [0.0] * 5])}
    document = {"image_width": camera.width, "image_height": camera.height, "distortion_model": "plumb_bob"}
    for key, matrix in matrices.items():
        document[key] = {"rows": len(matrix), "cols": matrix.shape[1], "data": matrix.ravel().tolist()}
    path.write_text(yaml.safe_dump(document, default_flow_style=None))
    return path


def _write_images(frames, folder, change, names=None):
    folder.mkdir(parents=True)
    names = names or [f"{index + 1}.jpg" for index in range(len(frames))]
    for frame, name in zip(frames, names, strict=True):
        cv2.imwrite(str(folder / name), change(frame.load_image())[..., ::-1])
    return names


def _line(*values):
    return " ".join(map(str, values)) + "\n"


def write_colmap(frames, folder, model="PINHOLE", binary=False):
    kind, terms, listed = COLMAP_LENSES[model]
    camera, change = through_lens(frames[0].camera, kind, terms)
    focal = [camera.fx, camera.fy] if model == "PINHOLE" or "OPENCV" in model else [camera.fx]
    values = *focal, camera.cx + 0.5, camera.cy + 0.5, *(terms[at] for at in listed)
    lines = []
    for index, name in enumerate(_write_images(frames, folder / "images", change)):
        pose = np.linalg.inv(frames[index].world_from_camera)
        turn = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1)
        lines.append(_line(len(frames) - index, *turn, *pose[:3, 3], 1, name) + "\n")
    sparse = folder / "sparse"
    sparse.mkdir()
    (sparse / "cameras.txt").write_text(_line(1, model, camera.width, camera.height, *values))
    (sparse / "images.txt").write_text("".join(lines))
    (sparse / "points3D.txt").touch()
    if binary:
        import pycolmap

        (sparse / "0").mkdir()
        pycolmap.Reconstruction(str(sparse)).write_binary(str(sparse / "0"))
        for text in sparse.glob("*.txt"):
            text.unlink()
    return folder


def write_nerfstudio(frames, folder, model="OPENCV", per_frame=False):
    kind, terms, _ = COLMAP_LENSES[model]
    camera, change = through_lens(frames[0].camera, kind, terms)
    lens = {"w": camera.width, "h": camera.height, "fl_x": camera.fx, "fl_y": camera.fy}
    lens |= {"cx": camera.cx + 0.5, "cy": camera.cy + 0.5}
    lens |= dict(zip(["k1", "k2", *(["k3", "k4"] if kind == "equidistant" else ["p1", "p2"])], terms, strict=False))
    entries = [
        {"file_path": f"./images/{name}", "transform_matrix": (frame.world_from_camera * [1, -1, -1, 1]).tolist()}
        | (lens if per_frame else {})
        for frame, name in zip(frames, _write_images(frames, folder / "images", change), strict=True)
    ]
    document = {"camera_model": model, "frames": entries[::-1]} | ({} if per_frame else lens)
    (folder / "transforms.json").write_text(json.dumps(document))
    return folder


def write_tum(frames, folder, index=True):
    stamps = [f"{frame.stamp:.6f}" for frame in frames]
    names = _write_images(frames, folder / "rgb", lambda rgb: rgb, None if index else [f"{at}.jpg" for at in stamps])
    if index:
        (folder / "rgb.txt").write_text("".join(map(_line, stamps, (f"rgb/{name}" for name in names))))
    lines = ["# timestamp tx ty tz qx qy qz qw\n"]
    for stamp, pose in zip(stamps, (frame.world_from_camera for frame in frames), strict=True):
        lines.append(_line(stamp, *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()))
    (folder / "groundtruth.txt").write_text("".join(lines))
    write_calibration(folder / "calibration.yaml", frames[0].camera)
    return folder


WRITERS = {
    **{f"colmap_{model.lower()}": partial(write_colmap, model=model) for model in COLMAP_LENSES},
    "colmap_binary": partial(write_colmap, binary=True),
    "nerfstudio": write_nerfstudio,
    "nerfstudio_fisheye": partial(write_nerfstudio, model="OPENCV_FISHEYE"),
    "nerfstudio_per_frame": partial(write_nerfstudio, model="PINHOLE", per_frame=True),
    "tum": write_tum,
    "tum_timed_names": partial(write_tum, index=False),
}
