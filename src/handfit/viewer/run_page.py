"""The page for a run or a pose table: hands over the depth points or around their controllers."""

import tempfile
import threading
import time
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from handfit.analysis.poses import Poses
from handfit.core.progress import Progress, no_progress
from handfit.geometry.intrinsics import points_of
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import SIDES, center_of
from handfit.hand.profile import Profile, profile_text
from handfit.hand.state import Frame, HandState, Space
from handfit.pipeline.pipelines import ControllerPipeline, DepthPipeline
from handfit.pipeline.run import Run
from handfit.tracking.capacitive.controller_tracker import ControllerTracker
from handfit.tracking.color.frame import ColorFrame
from handfit.tracking.color.view import colors_at
from handfit.viewer.controller_view import ControllerView
from handfit.viewer.hand_view import HandView
from handfit.viewer.playback import Playback
from handfit.viewer.plots import ShapePlot
from handfit.viewer.review_panel import ReviewPanel
from handfit.viewer.server import FRAME_SECONDS, Server
from handfit.viewer.timeline import Snapshot, Timeline, patches_of, poses_of

_LIVE_SNAPSHOTS = 3600
_PANEL_EVERY, _BUSY_SLOWDOWN = 5, 6
_PLAIN = np.array([95, 110, 135], np.uint8)  # of the points, without colour
_PAIR_OFFSETS = {"left": -0.1, "right": 0.1}
_SLACK = 0.04  # metres that a hand may stray from the middle of the view
_UNPLACED = np.array([0, 0, 0.5])


class RunPage:
    """Give it frames with `add`. It draws from a thread of its own, and only while a page is open."""

    def __init__(self, server: Server, name: str, space: Space, run: Run | None = None) -> None:
        self._server, self._run, self._output_space = server, run, space
        self._space = run.pipeline.space if run else space
        limit = _LIVE_SNAPSHOTS if run and run.is_live else None
        self._timeline, self._playback = Timeline(limit), Playback(limit is not None, limit)
        self._profile: Profile | None = None
        self._status, self._counted, self._rate_mark = "starting", 0, (time.monotonic(), 0)
        self._middle: Any = None  # of the view, in the hands' space
        self._wants_baseline, self._is_closed = False, threading.Event()
        self._build_panel(name)
        self._build_scene()
        self._thread = threading.Thread(target=self._draw_until_closed, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """No more frames will come."""
        self._playback.is_finished = True

    def _build_panel(self, name: str) -> None:
        gui = self._server.gui
        gui.add_text("Source", name, disabled=True)
        self._state: Any = gui.add_text("State", "", disabled=True)
        self._review = ReviewPanel(self._server, self._timeline, self._playback)
        self._follows: Any = gui.add_checkbox("Follow the hand", True, visible=self._space != "controller")
        self._server.on_download(gui.add_button("Save the poses"), "poses.csv", self._pose_table)
        with gui.add_folder("The hand's measurements", visible=self._run is not None):
            self._shapes = ShapePlot(gui)
            self._server.on_download(gui.add_button("Save the profile"), "profile.json", self._profile_file)
        if self._playback.is_live and self._controllers():
            gui.add_button("Redo the baseline").on_click(lambda _: setattr(self, "_wants_baseline", True))
        gui.add_markdown("Blue bones end in joints that are inferred, and not seen.")

    def _controllers(self) -> list[ControllerTracker]:
        trackers = self._run.pipeline.trackers if self._run else ()
        trackers = [getattr(tracker, "controller_tracker", tracker) for tracker in trackers]
        return [tracker for tracker in trackers if isinstance(tracker, ControllerTracker)]

    def _build_scene(self) -> None:
        scene, sides = self._server.scene, [each.controller.side for each in self._controllers()]
        scene.add_frame("/upright", show_axes=False, wxyz=(0, 1, 0, 0) if self._space == "camera" else (1, 0, 0, 0))
        self._origin = scene.add_frame(root := "/upright/space", show_axes=False)
        for side in SIDES:
            scene.add_frame(f"{root}/{side}", show_axes=False, position=(_PAIR_OFFSETS[side] * (len(sides) > 1), 0, 0))
        self._hands = {side: HandView(scene, f"{root}/{side}/hand") for side in SIDES}
        in_own_space = self._controllers() if self._run and isinstance(self._run.pipeline, ControllerPipeline) else []
        self._lights = [
            ControllerView(self._server, f"{root}/{each.controller.side}/controller", each.controller)
            for each in in_own_space
        ]
        style: dict[str, Any] = {"point_size": 0.0009, "point_shape": "circle", "precision": "float32"}
        self._cloud = scene.add_point_cloud(f"{root}/points", np.zeros((0, 3)), _PLAIN, **style)
        if self._space != "controller":
            self._server.aim(np.zeros(3), (0.1, 0.08, 0.5) if self._space == "camera" else (-0.28, 0.22, -0.28))
        else:
            beside = 0.33 if sides == ["left"] else -0.33, 0.2, -0.2
            self._server.aim(np.zeros(3), (0, 0.3, -0.68) if len(sides) > 1 else beside)

    def _pose_table(self) -> bytes | None:
        numbers, both = range(self._playback.start, self._playback.end), len(self._timeline.sides) > 1
        frames = (self._timeline[number].frame for number in numbers)
        frames = (next(same) for _, same in groupby(frames, lambda frame: frame.index))  # a live run may have moved on
        with tempfile.TemporaryDirectory() as folder:
            Poses.from_frames(frames, self._output_space, both).save(path := Path(folder, "poses.csv"))
            return path.read_bytes()

    def _profile_file(self) -> bytes | None:
        return None if self._profile is None else profile_text(self._profile).encode()

    def watching(self, inner: Progress = no_progress) -> Progress:
        """A run's `progress`, through which the page also follows the pass that measures the hand."""

        def progress(stage: str, done: int, total: int, status: str = "") -> None:
            self._status = status if stage == "Tracking" else f"{stage.lower()}, frame {done}"
            self._counted += 1
            if self._run and self._counted % (1 + min(self._counted // 30, 20)) == 0:
                self._note_profiles(self._run)
            for tracker in self._controllers() if self._wants_baseline else ():
                tracker.reset_baseline()
                self._wants_baseline = False
            inner(stage, done, total, status)

        return progress

    def _note_profiles(self, run: Run) -> None:
        self._profile, trackers = run.profile, run.pipeline.trackers
        sides = SIDES[::-1] if len(trackers) > 1 else [side for side, _ in run.summary.sides.most_common(1)]
        for side, tracker in zip(sides, trackers, strict=False):
            if tracker.profiles:
                self._shapes.note(side, self._counted, tracker.profiles[0])

    def _in_view(self, frame: Frame) -> list[HandState]:
        """In the sensor's own frame, and with some place for a hand that has none."""
        world = self._run and self._run.world
        hands = [hand.transformed(world.inverse) if world else hand for hand in frame.hands]
        return [
            hand if hand.is_placed else hand.at_origin.transformed(RigidTransform(hand.pose.rotation, _UNPLACED))
            for hand in hands
        ]

    def add(self, frame: Frame) -> None:
        run, patches, counts, colors = self._run, [], frame.counts, None
        if run and isinstance(run.pipeline, DepthPipeline) and frame.depth is not None:
            tracker = run.pipeline.trackers[0]
            patches = patches_of(tracker.camera.image(frame.depth, tracker.mirrored), self._in_view(frame))
            if frame.picture is not None and (
                image := ColorFrame(frame.picture, tracker.camera, tracker.mirrored).image
            ):
                colors = colors_at(image, np.concatenate([points_of(patch) for patch in patches]))
        if counts is not None and self._lights:
            rows = zip(self._controllers(), counts.reshape(len(self._lights), -1), strict=True)
            counts = np.array([tracker.signals_ff(row) for tracker, row in rows])
        self._timeline.append(Snapshot(replace(poses_of(frame), counts=counts), patches, self._status, colors))
        self._playback.arrive(frame.time_s)

    def _follow(self, hand: HandState | None) -> None:
        """The scene moves, and not the camera, which stays as the user has turned it."""
        if hand is not None and self._space != "controller" and (self._follows.value or self._middle is None):
            center = center_of(hand.joints)
            self._middle = center if self._middle is None else self._middle.clip(center - _SLACK, center + _SLACK)
        self._origin.position = -_UNPLACED * (self._space == "camera") if self._middle is None else -self._middle

    def _draw_scene(self, snapshot: Snapshot) -> None:
        by_side = {hand.side: hand for hand in self._in_view(snapshot.frame)}
        with self._server.atomic():
            self._follow(by_side.get(self._review.side))
            for side, view in self._hands.items():
                view.show(by_side.get(side))
            counts = snapshot.frame.counts
            for lights, signals in zip(self._lights, () if counts is None else counts, strict=False):
                lights.show(signals)
            if snapshot.patches:
                self._cloud.points = np.concatenate([points_of(patch) for patch in snapshot.patches], dtype=np.float32)
                self._cloud.colors = _PLAIN if snapshot.colors is None else snapshot.colors

    def _draw_panel(self) -> None:
        (since, counted), now, playback = self._rate_mark, time.monotonic(), self._playback
        self._rate_mark, status = (now, self._counted), self._status
        if playback.end:
            self._review.draw()
            snapshot = self._timeline[playback.cursor]
            sides = " and a ".join(hand.side for hand in snapshot.frame.hands)
            has_own = self._run and len(self._run.pipeline.trackers) == 1 and (sides in snapshot.status or not sides)
            status = snapshot.status if has_own else f"a {sides} hand" if sides else "no hand"
        trouble = getattr(self._run.pipeline.source, "status", "") if self._run else ""
        is_running = self._run is not None and not playback.is_finished
        self._state.value = (
            trouble or f"{(self._counted - counted) / (now - since):.0f} a second, " * is_running + status
        )
        self._shapes.show(self._review.side)

    def _draw_until_closed(self) -> None:
        drawn, ticks, last, playback = None, 0, time.monotonic(), self._playback
        # A recording is tracked flat out, and drawing takes the interpreter from the tracker.
        while not self._is_closed.wait(
            FRAME_SECONDS * (1 if playback.is_finished or playback.is_live else _BUSY_SLOWDOWN)
        ):
            elapsed, last, ticks = time.monotonic() - last, time.monotonic(), ticks + 1
            if not self._server.get_clients():
                continue
            with self._server.showing_errors():
                playback.tick(elapsed)
                wanted = playback.cursor, self._review.side, self._follows.value
                if is_new := playback.end > 0 and wanted != drawn:
                    drawn = wanted
                    self._draw_scene(self._timeline[wanted[0]])
                if ticks % _PANEL_EVERY == 0 or (is_new and not playback.is_playing):
                    self._draw_panel()

    def close(self) -> None:
        self._is_closed.set()
        self._thread.join()
