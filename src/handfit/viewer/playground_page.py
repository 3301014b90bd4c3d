"""The physics playground's page, and how tracked hands get into its world."""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import count, takewhile
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.core.compiled import Array
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import MIDDLE_MCP, SIDES, UPRIGHT_FROM_CAMERA, Side
from handfit.hand.state import Frame, HandState
from handfit.io.streaming.vmc import VmcTrackers
from handfit.physics.placement import Placement
from handfit.physics.playground import Playground
from handfit.physics.scenes import FLOOR, SCENES, UPDATE_RATE, table_size
from handfit.physics.scripted_motion import motion_for
from handfit.pipeline.run import Run
from handfit.tracking.smoothing import Smoother
from handfit.viewer.hand_view import HandView
from handfit.viewer.playback import Playback
from handfit.viewer.server import Server
from handfit.viewer.timeline import Snapshot, Timeline, poses_of

_DRAW_EVERY = 3
_STALE_SECONDS = 0.3
_HOVER = {"left": (-0.15, 0.2, 0), "right": (0.15, 0.2, 0)}  # in line with the boxes
_UPRIGHT = {"camera": UPRIGHT_FROM_CAMERA, "controller": np.eye(3)}
_INTRODUCTION = "A simulated hand follows {}, and stops at the boxes and the table. A finger reddens as it presses."
_SCRIPTED = "To use your own hand, name a source: `handfit playground realsense:`."
_HANDLE = (
    "Drag the arrows to move the hand, and the rings to turn it. To lift a box, press *Bring the hand to a box*, "
    "lower it until the box is between thumb and finger, pinch, and raise it."
)


def _free_boxes(world: Playground) -> Array:
    """The places of the boxes that have none on top. Those on the floor count only if all have fallen."""
    places, widths = world.positions, np.array([max(box.size) for box in world.boxes])
    offsets = places - places[:, None]
    is_covered = ((np.hypot(offsets[..., 0], offsets[..., 2]) < widths / 2) & (offsets[..., 1] > 0)).any(axis=1)
    is_free = ~is_covered & (places[:, 1] > 0)
    return places[is_free] if is_free.any() else places


class PlaygroundPage:
    """Without a run, it shows the built-in motion. A recording is played over and over."""

    def __init__(self, server: Server, scene: str, run: Run | None, trackers: VmcTrackers | None = None) -> None:
        self._server, self._run, self._trackers, gui = server, run, trackers, server.gui
        limit = 2 if run and run.is_live else None
        self._timeline, self._playback = Timeline(limit), Playback(limit is not None, limit)
        self._has_handles = run is not None and run.space in _UPRIGHT and trackers is None
        advice = _SCRIPTED if run is None else _HANDLE if self._has_handles else ""
        gui.add_markdown(f"{_INTRODUCTION.format('the tracked one' if run else 'a built-in motion')} {advice}")
        self._scene = gui.add_dropdown("Scene", tuple(SCENES), initial_value=scene)
        self._is_running = gui.add_checkbox("Run", True)
        self._wants_reset, self._wants_box = True, False
        for control in (self._scene, gui.add_button("Put everything back")):
            server.on_input(control, lambda _: setattr(self, "_wants_reset", True))
        to_box = gui.add_button(
            "Bring the hand to a box", visible=self._has_handles, hint="Press it again for the next box."
        )
        server.on_input(to_box, lambda _: setattr(self, "_wants_box", True))
        self._source: Any = gui.add_text("Source", "", disabled=True, visible=run is not None)
        self._state: Any = gui.add_text("The hand", "", disabled=True)
        server.scene.add_box("/floor", color=(225, 225, 230), dimensions=(4, 0.01, 4), position=(0, FLOOR - 0.005, 0))
        self._hands = {side: HandView(server.scene, f"/{side}") for side in SIDES}
        self._handles: dict[Side, tuple[Any, Placement]] = {}
        self._things: list[Any] = []
        self._visits = count()
        self._versions, self._progress, self._arrival = count(), "starting", -np.inf
        self._shown: tuple[int, tuple[HandState, ...]] = -1, ()
        self._placed: dict[Side, tuple[HandState, bytes, HandState]] = {}
        server.aim(np.array([-0.02, 0.12, 0]), (-0.3, 0.25, -0.62) if run is None else (0.1, 0.3, 0.75))

    def track(self, should_stop: Callable[[], bool]) -> None:
        """Read the run to its end, in a thread of its own."""
        if (run := self._run) is None:
            return
        smoother = Smoother()
        run.progress = lambda stage, done, *_: setattr(self, "_progress", f"{stage.lower()}, frame {done}")
        with self._server.showing_errors(), closing(run):
            for frame in takewhile(lambda _: not should_stop(), run):
                hands = smoother(tuple(hand for hand in frame.hands if hand.is_placed), frame.time_s)
                self._timeline.append(Snapshot(poses_of(Frame(frame.index, frame.time_s, hands)), [], ""))
                self._playback.arrive(frame.time_s)
                self._arrival = time.monotonic()
        self._playback.is_finished = True

    def _source_status(self, run: Run) -> str:
        playback = self._playback
        if playback.is_finished and (playback.is_live or not playback.end):
            return "it has ended, or was unplugged"
        if playback.is_live:
            return getattr(run.pipeline.source, "status", "") or run.pipeline.trackers[0].status
        if playback.is_finished and not run.summary.tracked:
            return run.summary.outcome()
        return f"playing frame {playback.cursor + 1} of {playback.end}, in a loop" if playback.end else self._progress

    def _anchor(self, hand: HandState, space: str, world: Playground) -> RigidTransform | None:
        if not self._has_handles:
            return self._trackers.transform(hand.side) if self._trackers else RigidTransform(np.eye(3), np.zeros(3))
        side = "right" if space == "camera" else hand.side  # one camera sees both hands
        if side not in self._handles:
            start, origin = np.array(_HOVER[side]), hand.joints[MIDDLE_MCP] * (space == "camera")
            handle = self._server.scene.add_transform_controls(
                f"/handle{next(self._versions)}", 0.09, position=start, depth_test=False
            )
            upright = RigidTransform(_UPRIGHT[space].copy(), -_UPRIGHT[space] @ origin)
            self._handles[side] = handle, Placement(RigidTransform(np.eye(3), start), upright)
        handle, placement = self._handles[side]
        if self._wants_box:
            places = _free_boxes(world)
            handle.position = placement.handle_over(hand, places[next(self._visits) % len(places)])
            handle.wxyz = 1, 0, 0, 0
            self._wants_box = False
        rotation = Rotation.from_quat(handle.wxyz, scalar_first=True).as_matrix()
        return placement.toward(RigidTransform(rotation, np.array(handle.position)))

    def _tracked_hands(self, run: Run, world: Playground) -> list[HandState]:
        playback, placed = self._playback, {}
        playback.tick(1 / UPDATE_RATE)
        if playback.end and self._shown[0] != (cursor := playback.cursor):
            self._shown = cursor, self._timeline[cursor].frame.hands
        is_stale = playback.is_live and time.monotonic() - self._arrival > _STALE_SECONDS
        for hand in () if is_stale else self._shown[1]:
            if (anchor := self._anchor(hand, run.space, world)) is not None:
                key, old = np.c_[anchor].tobytes(), self._placed.get(hand.side)
                placed[hand.side] = old if old and old[:2] == (hand, key) else (hand, key, hand.transformed(anchor))
        self._placed = placed
        return [moved for *_, moved in placed.values()]

    def _reset(self) -> Playground:
        self._wants_reset, world, scene = False, Playground(self._scene.value), self._server.scene
        for thing in (*self._things, *(handle for handle, _ in self._handles.values())):
            thing.remove()
        self._handles = {}
        # A browser keeps the pose of a node that is made again under its old name.
        root, size = f"/scene{next(self._versions)}", table_size(world.boxes)
        self._things = [
            *(scene.add_box(f"{root}-{n}", color=box.color, dimensions=box.size) for n, box in enumerate(world.boxes)),
            scene.add_box(f"{root}-table", color=(205, 200, 190), dimensions=size, position=(0, -size[1] / 2, 0)),
        ]
        self._playback.seek(0)
        self._playback.is_playing = True
        self._draw(world)
        return world

    def _draw(self, world: Playground) -> None:
        hands, presses = world.hands, world.presses
        with self._server.atomic():
            for side, view in self._hands.items():
                view.show_pressing(hands.get(side), presses.get(side, np.zeros(5)))
            for box, position, turn in zip(self._things, world.positions, world.orientations, strict=False):
                box.position, box.wxyz = position, np.roll(turn, 1)
        is_touching = any(press.max() > 0.02 for press in presses.values())
        doing = "holds a box" if world.held.any() else "touches a box" if is_touching else "holds nothing"
        self._state.value = doing if hands else "is not there"

    def run(self, should_stop: Callable[[], bool]) -> None:
        """In real time."""
        due, world, run = time.monotonic(), self._reset(), self._run
        for ticks in takewhile(lambda _: not should_stop(), count()):
            due = max(due + 1 / UPDATE_RATE, time.monotonic() - 0.1)
            time.sleep(max(due - time.monotonic(), 0))
            with self._server.showing_errors():
                world = self._reset() if self._wants_reset else world
                if run is not None and ticks % _DRAW_EVERY == 0:
                    self._source.value = self._source_status(run)
                if not self._is_running.value:
                    continue
                if run is None:
                    script, seconds = motion_for(self._scene.value)
                    world.step(script(world.time_s))
                    self._wants_reset |= world.time_s > seconds
                else:
                    world.step(self._tracked_hands(run, world))
                if ticks % _DRAW_EVERY == 0:
                    self._draw(world)
