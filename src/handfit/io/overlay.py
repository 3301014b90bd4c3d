"""An animated GIF of the tracked skeleton over the depth: the whole scene, and a close-up beside it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image, ImageDraw, ImageFont

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.depth.framing import centre_of
from handfit.depth.lens import FARTHEST, NEAREST
from handfit.frames import Frame
from handfit.hand.joints import DIGIT_JOINTS, WRIST
from handfit.hand.pose import Placement
from handfit.hand.state import HandState

_HEIGHT = 320
_GREYS = 32
_DIGIT_COLOURS = [(255, 90, 80), (255, 190, 40), (70, 220, 100), (60, 170, 255), (215, 120, 255)]
_PALETTE = [*np.linspace(0, 255, _GREYS).astype(int).repeat(3).tolist(), *np.ravel(_DIGIT_COLOURS).tolist()]
_WHITE = _GREYS - 1
_SHORTEST_DELAY_MS, _LONGEST_DELAY_MS = 20, 2000  # browsers slow down a GIF that asks for less


def _shaded(metres: Array, focal: float, near: float) -> Image.Image:
    """Lit from the camera, and fading with distance behind `near`."""
    down, right = np.gradient(metres)
    facing = 1 / np.sqrt(1 + (down**2 + right**2) * (0.6 * focal / np.maximum(metres, NEAREST)) ** 2)
    brightness = (0.3 + 0.7 * facing) * np.interp(metres - near, [-0.1, 0.12, 1.5], [1.0, 0.5, 0.15])
    return Image.fromarray((brightness * (metres > 0) * _WHITE).astype(np.uint8))


def _draw_hand(panel: Image.Image, hand: HandState, pixels: Array, dot: float) -> None:
    """Seen joints are solid, and inferred ones hollow."""
    pen = ImageDraw.Draw(panel)
    pixels = pixels.clip(-4 * _HEIGHT, 5 * _HEIGHT)
    for digit in np.argsort(-hand.joints[DIGIT_JOINTS, 2].mean(axis=1)):
        colour = _GREYS + int(digit)
        for start, end in pairwise([WRIST, *DIGIT_JOINTS[digit]]):
            pen.line([*pixels[start], *pixels[end]], colour, 1 if start == WRIST else round(dot / 2))
        for joint in DIGIT_JOINTS[digit]:
            pen.ellipse([*(pixels[joint] - dot), *(pixels[joint] + dot)], colour if hand.seen[joint] else 0, colour)


def draw_overlay(frame: Frame, camera: Camera, mirrored: bool = False) -> Image.Image:
    assert frame.depth is not None
    image = camera.image(frame.depth, mirrored)
    lens, (height, width) = image.lens, image.pixels.shape
    metres = image.pixels * np.float32(image.unit)
    metres[~((metres > NEAREST) & (metres < FARTHEST))] = 0
    centre = centre_of(frame.hands[0].joints) if frame.hands else None
    scene = _shaded(metres, lens.fx, 0.6 if centre is None else centre[2])

    zoom = _HEIGHT / height
    whole = scene.resize((round(zoom * width), _HEIGHT), Image.Resampling.BILINEAR)
    picture = Image.new("L", (whole.width + _HEIGHT, _HEIGHT))
    caption = "no hand"
    if centre is not None:
        for hand in frame.hands[::-1]:
            pixels = lens.project(hand.joints) + 0.5
            _draw_hand(whole, hand, zoom * pixels, 1.5)
        side = min(1.4 * hand.shape.hand_length * lens.fx / centre[2], 2 * width)
        corner = lens.project(centre) + 0.5 - side / 2
        box = (*corner.tolist(), *(corner + side).tolist())
        close = scene.transform((_HEIGHT, _HEIGHT), Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
        _draw_hand(close, hand, (pixels - corner) * _HEIGHT / side, 3.5)
        picture.paste(close, (whole.width, 0))
        caption = "; ".join(f"{hand.side} hand, confidence {hand.confidence:.2f}" for hand in frame.hands)
    picture.paste(whole)
    pen = ImageDraw.Draw(picture)
    pen.line([whole.width, 0, whole.width, _HEIGHT], _WHITE // 2)
    pen.text((6, 4), f"frame {frame.index}: {caption}", _WHITE, ImageFont.load_default_imagefont(), stroke_fill=0)
    picture.putpalette(_PALETTE)
    return picture


@contextmanager
def overlay_writer(
    path: Path, camera: Camera, mirrored: bool, world: Placement | None
) -> Iterator[Callable[[Frame], None]]:
    """Pictures go to the file one by one: Pillow's own animation writer holds them all in memory."""
    shown_until_ms: int | None = None
    with path.open("wb") as file:

        def write(frame: Frame) -> None:
            nonlocal shown_until_ms
            if world is not None:
                frame = replace(frame, hands=tuple(hand.moved(world.inverse) for hand in frame.hands))
            picture, now_ms = draw_overlay(frame, camera, mirrored), 10 * round(100 * frame.time_s)
            if shown_until_ms is None:
                file.writelines(GifImagePlugin.getheader(picture, info={"loop": 0})[0])
                shown_until_ms = now_ms - 30
            delay = min(max(now_ms - shown_until_ms, _SHORTEST_DELAY_MS), _LONGEST_DELAY_MS)
            chunks = GifImagePlugin.getdata(picture, duration=delay)
            file.writelines(chunks)
            chunks.clear()  # Pillow leaves them in a reference cycle, which would hold them for long
            shown_until_ms = now_ms

        yield write
        file.write(b";")
