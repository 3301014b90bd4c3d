"""A solid hand in the scene."""

from collections.abc import Sequence

import numpy as np
import viser

from handfit.core.compiled import Array
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.mesh import SkinnedSurface, skinned_surface
from handfit.hand.pose import DIGIT_JOINTS
from handfit.hand.shape import LENGTHS, Shape
from handfit.hand.state import HandState
from handfit.hand.surface import rig_of

Color = tuple[int, int, int]
SKIN, INFERRED, PRESSED = (232, 178, 150), (135, 160, 205), (235, 25, 25)
_NEW_SHAPE = 0.0025  # metres of change that are worth a new surface
_PRESS_LEVELS = 8


class HandView:
    """One surface. It is drawn as a mesh for each colour, since viser has no colours for single vertices."""

    def __init__(self, scene: viser.SceneApi, name: str) -> None:
        self._scene, self._name, self._meshes = scene, name, list[viser.MeshHandle]()
        self._made: tuple[Shape, SkinnedSurface] | None = None

    def _surface(self, shape: Shape) -> SkinnedSurface:
        if self._made is None or np.abs(self._made[0].values - shape.values)[LENGTHS].max() > _NEW_SHAPE:
            self._made = shape, skinned_surface(rig_of(shape))
        return self._made[1]

    def _draw(self, hand: HandState | None, colors: Sequence[Color]) -> None:
        """`colors` has one for each bone."""
        used = [*dict.fromkeys(colors)] if hand else []
        if hand is not None:
            surface = self._surface(hand.shape)
            vertices = surface.posed(forward_kinematics(rig_of(hand.shape), hand.pose)).astype(np.float32)
            faces = surface.faces[:, :: 1 if hand.side == "right" else -1].astype(np.uint32)
            is_drawn = np.r_[True, ~hand.is_missing[DIGIT_JOINTS[:, 1:]].ravel()]
            parts = np.where(is_drawn, [*map(used.index, colors)], -1)[surface.bones[surface.faces[:, 0], 0]]
        for number, color in enumerate(used):
            if number == len(self._meshes):
                self._meshes.append(self._scene.add_mesh_simple(f"{self._name}/{number}", vertices, faces))
            mesh = self._meshes[number]
            mesh.vertices, mesh.faces, mesh.color = vertices, faces[parts == number], color
        for number, mesh in enumerate(self._meshes):
            mesh.visible = number < len(used)

    def show(self, hand: HandState | None) -> None:
        """A bone that ends in an inferred joint is blue."""
        seen = hand.seen[DIGIT_JOINTS[:, 1:]].ravel() if hand else ()
        self._draw(hand, [SKIN, *(SKIN if is_seen else INFERRED for is_seen in seen)])

    def show_pressing(self, hand: HandState | None, presses: Array) -> None:
        """Each digit reddens as it presses."""
        levels = np.rint(_PRESS_LEVELS * np.sqrt(np.r_[0, presses.repeat(3)])) / _PRESS_LEVELS
        colors = np.rint(SKIN + np.outer(levels, np.subtract(PRESSED, SKIN))).astype(int).tolist()
        self._draw(hand, [(red, green, blue) for red, green, blue in colors])
