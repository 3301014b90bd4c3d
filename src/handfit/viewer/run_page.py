"""The page for a run or a pose table: hands over the depth points or around their controllers."""

import threading
import time
from dataclasses import replace
from typing import Any

import numpy as np

from handfit.core.progress import Progress, no_progress
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import SIDES, Side
from handfit.hand.profile import Profile, profile_text
from handfit.hand.state import Frame
from handfit.pipeline.pipelines import ControllerPipeline, DepthPipeline
from handfit.pipeline.run import Run
from handfit.tracking.capacitive.controller_tracker import ControllerTracker
from handfit.tracking.color.frame import ColorFrame
from handfit.tracking.color.view import colors_at
from handfit.viewer.controller_view import ControllerView
from handfit.viewer.hand_view import TrackedHandView
from handfit.viewer.plots import AnglePlot, ShapePlot
from handfit.viewer.server import FRAME_SECONDS, Server
from handfit.viewer.timeline import Snapshot, Timeline, patches_of, points_of

_LIVE_SNAPSHOTS, _RECORDED_SNAPSHOTS = 1800, 9000
_PLOTTED_SNAPSHOTS = 240
_PANEL_EVERY, _BUSY_SLOWDOWN = 5, 6
_PLAIN = np.array([95, 110, 135], np.uint8)  # of the points, without colour
_PAIR_OFFSETS = {"left": -0.1, "right": 0.1}


class RunPage:
    """Give it frames with `add`. It draws from a thread of its own, and only while a page is open."""

    def __init__(self, server: Server, name: str, space: str, run: Run | None = None) -> None:
        self._server, self._run, self._space = server, run, run.pipeline.space if run else space
        self._is_live = run is not None and run.is_live
        self._timeline = Timeline(_LIVE_SNAPSHOTS if self._is_live else _RECORDED_SNAPSHOTS)
        self._profile: Profile | None = None
        self._clock: float | None = None  # of the playback
        self._cursor, self._status, self._counted = 0, "starting", 0
        self._rate_mark, self._is_aimed, self._wants_baseline = (time.monotonic(), 0), False, False
        self.is_finished, self._is_closed = False, threading.Event()
        self._build_panel(name)
        self._build_scene()
        self._thread = threading.Thread(target=self._draw_until_closed, daemon=True)
        self._thread.start()

    def _build_panel(self, name: str) -> None:
        gui = self._server.gui
        gui.add_text("Source", name, disabled=True)
        self._state: Any = gui.add_text("State", "", disabled=True)
        self._is_playing: Any = gui.add_checkbox("Play", True)
        self._scrubber: Any = gui.add_slider("Frame", 0, 1, 1, 0)
        self._scrubber.on_update(self._on_scrub)
        with gui.add_folder("Joint angles"):
            self._angles = AnglePlot(gui)
        with gui.add_folder("The hand's measurements", visible=self._run is not None):
            self._shapes = ShapePlot(gui)
            gui.add_button("Save the profile").on_click(self._on_save)
        if self._is_live and self._controllers():
            gui.add_button("Redo the baseline").on_click(lambda _: setattr(self, "_wants_baseline", True))
        gui.add_markdown("Blue bones end in joints that are inferred, and not seen.")

    def _controllers(self) -> list[ControllerTracker]:
        trackers = self._run.pipeline.trackers if self._run else ()
        trackers = [getattr(tracker, "controller_tracker", tracker) for tracker in trackers]
        return [tracker for tracker in trackers if isinstance(tracker, ControllerTracker)]

    def _build_scene(self) -> None:
        scene, sides = self._server.scene, [each.controller.side for each in self._controllers()]
        scene.add_frame("/space", show_axes=False, wxyz=(0, 1, 0, 0) if self._space == "camera" else (1, 0, 0, 0))
        for side in SIDES:
            scene.add_frame(f"/space/{side}", show_axes=False, position=(_PAIR_OFFSETS[side] * (len(sides) > 1), 0, 0))
        self._hands = {side: TrackedHandView(scene, f"/space/{side}/hand") for side in SIDES}
        in_own_space = self._controllers() if self._run and isinstance(self._run.pipeline, ControllerPipeline) else []
        self._lights = [
            ControllerView(self._server, f"/space/{each.controller.side}/controller", each.controller)
            for each in in_own_space
        ]
        style: dict[str, Any] = {"point_size": 0.0009, "point_shape": "circle", "precision": "float32"}
        self._cloud = scene.add_point_cloud("/space/points", np.zeros((0, 3)), _PLAIN, **style)

    def _on_scrub(self, event: Any) -> None:
        if event.client is not None:
            self._is_playing.value, self._cursor = False, int(self._scrubber.value)

    def _on_save(self, event: Any) -> None:
        if event.client is not None and self._profile is not None:
            event.client.send_file_download("profile.json", profile_text(self._profile).encode(), save_immediately=True)

    def watching(self, inner: Progress = no_progress) -> Progress:
        """A run's `progress`, through which the page also follows the pass that measures the hand."""

        def progress(stage: str, done: int, total: int, status: str = "") -> None:
            self._status = status if stage == "Tracking" else f"{stage.lower()}, frame {done}"
            self._counted += 1
            if self._run and self._counted % (1 + min(self._counted // 30, 20)) == 0 and (profile := self._run.profile):
                self._profile = profile
                self._shapes.note(self._counted, profile)
            for tracker in self._controllers() if self._wants_baseline else ():
                tracker.reset_baseline()
                self._wants_baseline = False
            inner(stage, done, total, status)

        return progress

    def add(self, frame: Frame) -> None:
        run, patches, counts, colors = self._run, [], frame.counts, None
        hands = [hand.transformed(run.world.inverse) if run and run.world else hand for hand in frame.hands]
        for index, hand in enumerate(hands):
            if not hand.is_placed:
                hands[index] = hand.at_origin.transformed(RigidTransform(hand.pose.rotation, np.array([0, 0, 0.5])))
        if run and isinstance(run.pipeline, DepthPipeline) and frame.depth is not None:
            tracker = run.pipeline.trackers[0]
            patches = patches_of(tracker.camera.image(frame.depth, tracker.mirrored), hands)
            if frame.picture is not None and (
                image := ColorFrame(frame.picture, tracker.camera, tracker.mirrored).image
            ):
                colors = colors_at(image, np.concatenate([points_of(patch) for patch in patches]))
        if counts is not None and self._lights:
            rows = zip(self._controllers(), counts.reshape(len(self._lights), -1), strict=True)
            counts = np.array([tracker.signals_ff(row) for tracker, row in rows])
        kept = replace(frame, hands=tuple(hands), depth=None, picture=None, counts=counts)
        self._timeline.append(Snapshot(kept, patches, self._status, colors))

    def _advance(self, elapsed: float) -> None:
        line = self._timeline
        self._cursor = min(max(self._cursor, line.start), line.end - 1)
        if not self._is_playing.value:
            self._clock = None
        elif self._is_live or (self.is_finished and self._cursor == line.end - 1):
            self._cursor, self._clock = line.end - 1 if self._is_live else line.start, None
        else:
            self._clock = elapsed + (line[self._cursor].frame.time_s if self._clock is None else self._clock)
            while self._cursor < line.end - 1 and line[self._cursor + 1].frame.time_s <= self._clock:
                self._cursor += 1

    def _draw_scene(self, snapshot: Snapshot) -> None:
        by_side: dict[Side, Any] = {hand.side: hand for hand in snapshot.frame.hands}
        if by_side and not self._is_aimed:
            self._is_aimed = True
            center = np.mean([hand.joints for hand in by_side.values()], axis=(0, 1))
            if self._space == "camera":
                self._server.aim(center * [1, -1, -1], (0.1, 0.08, 0.45))
            elif self._lights:
                beside = -0.33 * np.sign(center[0]), 0.2, -0.2
                self._server.aim(np.zeros(3), (0, 0.3, -0.68) if len(self._lights) > 1 else beside)
            else:
                self._server.aim(center, (-0.25, 0.2, -0.25))
        with self._server.atomic():
            for side, view in self._hands.items():
                view.show(by_side.get(side))
            counts = snapshot.frame.counts
            for lights, signals in zip(self._lights, () if counts is None else counts, strict=False):
                lights.show(signals)
            if snapshot.patches:
                self._cloud.points = np.concatenate([points_of(patch) for patch in snapshot.patches], dtype=np.float32)
                self._cloud.colors = _PLAIN if snapshot.colors is None else snapshot.colors

    def _draw_panel(self) -> None:
        (since, counted), now, line = self._rate_mark, time.monotonic(), self._timeline
        self._rate_mark = now, self._counted
        trouble = getattr(self._run.pipeline.source, "status", "") if self._run else ""
        rate = "" if self.is_finished else f"{(self._counted - counted) / (now - since):.0f} a second, "
        status = line[self._cursor].status if line.end else self._status
        self._state.value = trouble or rate + (status if self._run else "a pose table")
        if self._profile is not None:
            self._shapes.show(self._profile)
        if line.end:
            self._scrubber.min = line.start
            self._scrubber.max = max(line.end - 1, 1)
            self._scrubber.value = self._cursor
            recent = range(max(self._cursor - _PLOTTED_SNAPSHOTS, line.start), self._cursor + 1)
            self._angles.show([line[number].frame for number in recent], line[line.start].frame.time_s)

    def _draw_until_closed(self) -> None:
        drawn, ticks, last = None, 0, time.monotonic()
        # A recording is tracked flat out, and drawing takes the interpreter from the tracker.
        while not self._is_closed.wait(FRAME_SECONDS * (1 if self.is_finished or self._is_live else _BUSY_SLOWDOWN)):
            elapsed, last, ticks = time.monotonic() - last, time.monotonic(), ticks + 1
            if not self._server.get_clients():
                continue
            if self._timeline.end:
                self._advance(elapsed)
                if drawn != self._cursor:
                    self._draw_scene(self._timeline[(drawn := self._cursor)])
            if ticks % _PANEL_EVERY == 0:
                self._draw_panel()

    def close(self) -> None:
        self._is_closed.set()
        self._thread.join()
