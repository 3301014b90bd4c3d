"""A controller before it is built, with sliders that move a simulated hand on it."""

import threading
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from handfit.hand.pose import DIGITS, HANDEDNESS, JOINT_COUNT
from handfit.hand.shape import Shape
from handfit.hand.state import HandState
from handfit.hand.surface import rig_of
from handfit.simulate.capacitive.fast_model import FastCapacitance
from handfit.simulate.motion.grip import hold
from handfit.simulate.motion.movements import curled
from handfit.tracking.capacitive.layout import Controller
from handfit.viewer.controller_view import ControllerView
from handfit.viewer.hand_view import HandView
from handfit.viewer.server import Server

_LABEL: dict[str, Any] = {
    "font_size_mode": "scene",
    "font_scene_height": 0.003,
    "depth_test": True,
    "anchor": "center-center",
}


class LayoutPage:
    """Call `refresh` now and then, so that it follows edits of the file."""

    def __init__(self, server: Server, path: Path) -> None:
        self._server, self._path, self._text, gui = server, path, path.read_bytes(), server.gui
        gui.add_text("Layout", str(path), disabled=True)
        starts = zip(DIGITS, (0.2, 0.1, 0.35, 0.6, 0.8), strict=True)
        self._curls = [gui.add_slider(digit.title(), 0, 1, 0.01, start) for digit, start in starts]
        self._spread = gui.add_slider("Spread", 0, 1, 0.01, 0.3)
        self._length = gui.add_slider("Hand length, mm", 140, 235, 1, 187)
        self._grip = gui.add_slider("Grip number", 0, 20, 1, 0)
        self._shows_hand = gui.add_checkbox("Show the hand", True)
        self._shows_names = gui.add_checkbox("Name the electrodes", True)
        self._hand, self._versions = HandView(server.scene, "/hand"), count()
        self._range, self._drawing = gui.add_markdown(""), threading.Lock()
        controls: list[Any] = [
            *self._curls,
            self._spread,
            self._length,
            self._grip,
            self._shows_hand,
            self._shows_names,
        ]
        for control in controls:
            control.on_update(lambda _: self._draw())
        self._show(Controller.load(path))
        server.aim(np.zeros(3), (-0.33 if self._controller.side == "right" else 0.33, 0.2, -0.2))
        self._draw()

    def _show(self, controller: Controller) -> None:
        scene, root = self._server.scene, f"/controller{next(self._versions)}"
        self._controller, self._capacitance = controller, FastCapacitance(controller)
        self._lights = ControllerView(self._server, root, controller)
        self._names = scene.add_frame(f"{root}/names", show_axes=False)
        for number, (name, center) in enumerate(zip(controller.names, self._lights.centers, strict=True)):
            position = center * [1.25, 1, 1.25] + [0, 0.003, 0]
            scene.add_label(f"{root}/names/{number}", name, position=position, **_LABEL)
        bottom = (0, -controller.grip.length_mm / 2000, 0)
        scene.add_grid(f"{root}/grid", 0.2, 0.2, plane="xz", cell_size=0.01, section_size=0.05, position=bottom)

    def refresh(self) -> None:
        """A faulty edit is named, and the last sound layout stays."""
        with self._server.showing_errors():
            if not self._path.is_file() or (text := self._path.read_bytes()) == self._text:
                return  # an editor may take the file away for a moment
            self._text, controller = text, Controller.load(self._path)
            with self._drawing:
                self._lights.remove()
                self._show(controller)
            self._server.show_error("")
            self._draw()

    def _draw(self) -> None:
        with self._drawing, self._server.showing_errors():
            self._names.visible = self._shows_names.value
            shape = Shape.average(self._length.value / 1000)
            angles = curled([curl.value for curl in self._curls], self._spread.value)
            grip = np.random.default_rng(int(self._grip.value))
            poses, spheres = hold(grip, self._controller, rig_of(shape), np.zeros(1), angles[None])
            pose = poses.at(0).rotated(HANDEDNESS[self._controller.side])
            hand = HandState(pose, shape, np.ones(JOINT_COUNT, bool), 1.0)
            signals = 1e15 * self._capacitance(spheres)[0]
            self._hand.show(hand if self._shows_hand.value else None)
            self._lights.show(signals)
            self._range.content = (
                f"{len(signals)} electrodes, whose simulated signals run from {signals.min():.0f} to "
                f"{signals.max():.0f} fF. The grid's squares are 10 mm. The page follows edits of the file."
            )
