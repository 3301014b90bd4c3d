"""A controller in the scene, with its electrodes lit, and its capacitive image in the panel."""

import html

import numpy as np
import viser

from handfit.core.compiled import Array
from handfit.geometry.transform import quaternions
from handfit.tracking.capacitive.electrodes import body_of, cover_normals, electrode_points, surface_points
from handfit.tracking.capacitive.layout import Controller

_TILES, _AROUND = 4, 48
_CASE, _FAULT = (150, 155, 165), (220, 40, 200)
_RAMP = np.array([(25, 30, 70), (30, 110, 160), (50, 190, 130), (250, 230, 60)])
_FAINTEST_FF = 8.0
_SQUARE = np.array([(-0.5, -0.5, 0), (0.5, -0.5, 0), (0.5, 0.5, 0), (-0.5, 0.5, 0)]), np.array([(0, 1, 2), (0, 2, 3)])


def _grip_mesh(controller: Controller) -> tuple[Array, Array]:
    heights = controller.grip.length_mm / 2 * np.array([[-1], [-1], [-1], [1], [1], [1]])
    rings = surface_points(controller, False, np.linspace(0, 360, _AROUND, endpoint=False), heights)
    rings[[0, -1], :, ::2] = 0
    here = np.arange(len(rings) * _AROUND).reshape(-1, _AROUND)
    beside = np.roll(here, -1, axis=1)
    faces = np.stack([here[:-1], beside[:-1], beside[1:], here[:-1], beside[1:], here[1:]], axis=-1)[::2]
    return rings.reshape(-1, 3), faces.reshape(-1, 3)


class ControllerView:
    """Brightness is logarithmic, since a lifted finger gives a hundredth of a touch."""

    def __init__(self, server: viser.ViserServer, name: str, controller: Controller) -> None:
        self._controller, scene = controller, server.scene
        mirror = np.array([-1 if controller.side == "left" else 1, 1, 1])
        self._root = scene.add_frame(name, show_axes=False)
        scene.add_mesh_simple(f"{name}/grip", *_grip_mesh(controller), color=_CASE)
        for number, (center, half) in enumerate(body_of(controller).blocks):
            scene.add_box(f"{name}/block{number}", color=_CASE, dimensions=tuple(2 * half), position=center * mirror)
        points = electrode_points(controller, _TILES) * mirror
        centers, normals = points.reshape(-1, 3), cover_normals(controller, points).reshape(-1, 3)
        ups = np.where(normals[:, 1:2] > 0, [0, 0, -1], [0, 1, 0])
        sizes = np.repeat([(*controller.size_of(each), 1) for each in controller.electrodes], _TILES**2, axis=0)
        turns = np.roll(quaternions(np.stack([np.cross(ups, normals), ups, normals], axis=-1)), 1, axis=1)
        places, scales = centers + 0.0003 * normals, 1.06 * sizes / (1000 * _TILES)
        self._tiles = scene.add_batched_meshes_simple(
            f"{name}/electrodes", *_SQUARE, turns, places, batched_scales=scales, lod="off"
        )
        self.centers = points.reshape(len(controller.electrodes), -1, 3).mean(axis=1)  # (electrode, 3)
        self._picture = server.gui.add_html("", order=-1)
        self.show(np.full(len(controller.names), 0.0))

    def show(self, femtofarads: Array) -> None:
        """NaN marks a fault."""
        picture, converter = self._controller.image, self._controller.converter
        brightest = 1000 * picture.scale_max / abs(converter.counts_per_pf)
        levels = np.log1p(np.nan_to_num(femtofarads).clip(min=0) / _FAINTEST_FF) / np.log1p(brightest / _FAINTEST_FF)
        colors = np.transpose([np.interp(levels, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T])
        colors = np.where(np.isnan(femtofarads)[:, None], _FAULT, colors).astype(np.uint8)
        self._tiles.batched_colors = colors.repeat(_TILES**2, axis=0)
        cells = (
            f'<rect y="{each.pixel[0]}" x="{each.pixel[1]}" width=".94" height=".94" fill="#{color.tobytes().hex()}">'
            f"<title>{html.escape(each.name)}: {value:.0f} fF</title></rect>"
            for each, color, value in zip(self._controller.electrodes, colors, femtofarads, strict=True)
        )
        ramp = ",".join(f"#{color.astype(np.uint8).tobytes().hex()}" for color in _RAMP)
        middle = _FAINTEST_FF * np.expm1(np.log1p(brightest / _FAINTEST_FF) / 2)
        self._picture.content = (
            '<div style="display:flex;gap:1em;align-items:center;padding:.3em .8em;font-size:.85em">'
            f'<svg viewBox="0 0 {picture.columns} {picture.rows}" height="110" style="background:#eee">'
            f"{''.join(cells)}</svg>"
            f'<div style="flex:1">Capacitive image, {self._controller.side} hand'
            f'<div style="height:.7em;background:linear-gradient(90deg,{ramp})"></div>'
            '<div style="display:flex;justify-content:space-between">'
            f"<span>0</span><span>{middle:.0f}</span><span>{brightest:.0f} fF</span></div></div></div>"
        )

    def remove(self) -> None:
        self._root.remove()
        self._picture.remove()
