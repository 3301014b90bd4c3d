"""A GIF or MP4 of the tracked skeleton over the depth: the whole scene, and a close-up beside it.

The close-up is of the colour image if there is one, so it also shows how well that is registered.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from handfit.core.compiled import Array, kernel
from handfit.geometry.camera import Camera
from handfit.geometry.cones import f32
from handfit.geometry.intrinsics import FARTHEST, NEAREST, DepthImage
from handfit.geometry.transform import RigidTransform
from handfit.geometry.vectors import clamped
from handfit.hand.pose import DIGIT_JOINTS, WRIST, center_of
from handfit.hand.state import Frame, HandState
from handfit.io.export.even_rate import LONGEST_PAUSE
from handfit.tracking.color.frame import ColorFrame
from handfit.tracking.color.view import ColorImage, picture_of, view_toward

_HEIGHT = 320
_GRAYS = 32
_DIGIT_COLORS = [(255, 90, 80), (255, 190, 40), (70, 220, 100), (60, 170, 255), (215, 120, 255)]
_PALETTE = np.full((256, 4), 255, np.uint8)  # alpha, red, green, blue
_PALETTE[: _GRAYS + 5, 1:] = [*np.linspace(0, [255] * 3, _GRAYS), *_DIGIT_COLORS]
_LEVELS, _FIRST_COLOR = 6, _GRAYS + 5  # of each channel of a colour image, and where they start in the palette
_PALETTE[_FIRST_COLOR:][: _LEVELS**3, 1:] = np.indices((_LEVELS,) * 3).reshape(3, -1).T * 255 // (_LEVELS - 1)
_DITHER = np.tile((np.array([[0, 2], [3, 1]], np.float32) + 0.5) / 4, (_HEIGHT // 2, _HEIGHT // 2))[..., None]
_CLOSE_UP = 1.4  # hand lengths
_WHITE = _GRAYS - 1
_SHORTEST_DELAY, _LONGEST_DELAY = 2, 200  # hundredths of a second; browsers slow down a GIF that asks for less
_H264 = {"preset": "ultrafast", "crf": "24"}
_font = cache(ImageFont.load_default_imagefont)


@kernel
def _shade(image: DepthImage, left: float, top: float, step: float, near: float, grays: Array) -> None:
    """A window whose pixels are `step` apart: lit from the camera, and fading with distance behind `near`."""
    height, width = image.pixels.shape
    columns = np.floor(left + step * (np.arange(grays.shape[1]) + 0.5)).astype(np.int64)
    depths, slope_scale = np.zeros((3, len(columns)), np.float32), f32(0.3 * image.intrinsics.fx)
    for i in range(len(grays)):
        v = math.floor(top + step * (i + 0.5))
        for j, u in enumerate(columns):  # gathered first, so that the next loop runs on vectors
            if 0 < v < height - 1 and 0 < u < width - 1:
                depths[0, j] = image.pixels[v, u]
                depths[1, j] = f32(image.pixels[v, u + 1]) - f32(image.pixels[v, u - 1])
                depths[2, j] = f32(image.pixels[v + 1, u]) - f32(image.pixels[v - 1, u])
            else:
                depths[0, j] = 0
        for j in range(len(columns)):
            depth = depths[0, j] * f32(image.unit)
            right, down = depths[1, j], depths[2, j]
            facing = f32(1) / np.sqrt(f32(1) + (right * right + down * down) * (slope_scale / depths[0, j]) ** 2)
            behind = depth - f32(near)
            fading = clamped(max(f32(0.773) - f32(2.27) * behind, f32(0.53) - f32(0.254) * behind), f32(0.15), f32(1))
            gray = (f32(0.3) + f32(0.7) * (facing if facing > 0 else f32(0))) * fading * f32(_WHITE)
            grays[i, j] = np.int32(gray if f32(NEAREST) < depth < f32(FARTHEST) else f32(0))


def _depth_panel(image: DepthImage, corner: Sequence[float], zoom: float, width: int, near: float) -> Image.Image:
    """From the image's pixel `corner` on, at `zoom` pixels of the panel for each."""
    step = max(1 / zoom, 1.0)
    left, top = (math.floor(each) for each in corner)
    box = np.array([corner[0] - left, corner[1] - top] * 2) / step + np.array([0, 0, width, _HEIGHT]) / (zoom * step)
    grays = np.empty((math.ceil(box[3]), math.ceil(box[2])), np.uint8)
    _shade(image, float(left), float(top), step, near, grays)
    resampling = Image.Resampling.BILINEAR if zoom > 1 else Image.Resampling.NEAREST
    return Image.fromarray(grays).resize((width, _HEIGHT), resampling, tuple(box)).copy()


def _draw_hand(panel: Image.Image, hand: HandState, pixels: Array, dot: float) -> None:
    """Seen joints are solid, and inferred ones hollow."""
    pen = ImageDraw.Draw(panel)
    places = pixels.clip(-4 * _HEIGHT, 5 * _HEIGHT).tolist()
    for digit in np.argsort(-hand.joints[DIGIT_JOINTS, 2].mean(axis=1)):
        color = _GRAYS + int(digit)
        joints = [joint for joint in DIGIT_JOINTS[digit] if not hand.is_missing[joint]]
        own = [places[joint] for joint in joints]
        pen.line([places[WRIST], own[0]], color)
        pen.line(own, color, round(dot / 2))
        for (x, y), is_seen in zip(own, hand.seen[joints], strict=True):
            pen.ellipse([x - dot, y - dot, x + dot, y + dot], color if is_seen else 0, color)


def _color_close_up(image: ColorImage, hand: HandState, center: Array) -> tuple[Image.Image, Array]:
    """The panel, and the joints' pixels in it."""
    view = view_toward(image, center, np.array([0, -1.0, 0]), _CLOSE_UP / 2 * hand.shape.hand_length / center[2])
    levels = (picture_of(image, view, _HEIGHT) * (_LEVELS - 1) + _DITHER).astype(np.uint8)
    rows = _FIRST_COLOR + (levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2]
    return Image.fromarray(rows).copy(), (view.project(hand.joints) / view.half_size + 1) * _HEIGHT / 2


def draw_overlay(frame: Frame, camera: Camera, mirrored: bool = False) -> Image.Image:
    """Its pixels are rows of the palette."""
    assert frame.depth is not None
    image = camera.image(frame.depth, mirrored)
    intrinsics, (height, width) = image.intrinsics, image.pixels.shape
    center, zoom = center_of(frame.hands[0].joints) if frame.hands else None, _HEIGHT / height
    whole = _depth_panel(image, (0, 0), zoom, 2 * round(zoom * width / 2), 0.6 if center is None else center[2])
    picture = Image.new("L", (whole.width + _HEIGHT, _HEIGHT))
    caption = "no hand"
    if center is not None:
        for hand in frame.hands[::-1]:
            pixels = intrinsics.project(hand.joints) + 0.5
            _draw_hand(whole, hand, zoom * pixels, 1.5)
        if frame.picture is not None and (color := ColorFrame(frame.picture, camera, mirrored).image):
            close, pixels = _color_close_up(color, hand, center)
        else:
            side = min(_CLOSE_UP * hand.shape.hand_length * intrinsics.fx / center[2], 2 * width)
            corner = intrinsics.project(center) + 0.5 - side / 2
            close = _depth_panel(image, corner, _HEIGHT / side, _HEIGHT, center[2])
            pixels = (pixels - corner) * _HEIGHT / side
        _draw_hand(close, hand, pixels, 3.5)
        picture.paste(close, (whole.width, 0))
        caption = "; ".join(f"{hand.side} hand, confidence {hand.confidence:.2f}" for hand in frame.hands)
    picture.paste(whole)
    pen = ImageDraw.Draw(picture)
    pen.line([whole.width, 0, whole.width, _HEIGHT], _WHITE // 2)
    pen.text((6, 4), f"frame {frame.index}: {caption}", _WHITE, _font(), stroke_fill=0)
    return picture


@contextmanager
def overlay_writer(
    path: Path, camera: Camera, mirrored: bool, world: RigidTransform | None
) -> Iterator[Callable[[Frame], None]]:
    """PyAV encodes each picture as it comes. Pillow's animation writer would hold them all in memory."""
    import av

    is_gif = path.suffix.lower() == ".gif"
    ticks = 100 if is_gif else 10_000  # in a second
    shortest, longest = (_SHORTEST_DELAY, _LONGEST_DELAY) if is_gif else (1, round(LONGEST_PAUSE * ticks))
    with (
        path.open("wb") as file,
        av.open(file, "w", format="gif" if is_gif else "mp4") as container,
        ThreadPoolExecutor(1) as encoder,
    ):
        if is_gif:
            stream = container.add_stream("gif", rate=100, options={"gifflags": "0"})  # comparing frames is slow
        else:
            stream = container.add_stream("h264", rate=round(camera.fps or 30), options=_H264)
        codec, last, shown_at = stream.codec_context, None, 0
        codec.pix_fmt, codec.time_base = "pal8" if is_gif else "yuv420p", Fraction(1, ticks)

        encoding = encoder.submit(lambda: None)  # of the last picture, beside the tracking of the next frame

        def write(frame: Frame) -> None:
            nonlocal last, shown_at, encoding
            if world is not None:
                frame = frame.transformed(world.inverse)
            pixels, now = np.asarray(draw_overlay(frame, camera, mirrored)), round(ticks * frame.time_s)
            if last is None:
                codec.height, codec.width = pixels.shape
            else:
                shown_at += min(max(now - last, shortest), longest)
            picture = av.VideoFrame.from_ndarray((pixels, _PALETTE), format="pal8")
            picture.pts, last = shown_at, now
            encoding.result()
            encoding = encoder.submit(lambda: container.mux(stream.encode(picture)))

        yield write
        encoding.result()
        if last is not None:
            container.mux(stream.encode())
