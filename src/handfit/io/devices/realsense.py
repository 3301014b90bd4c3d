"""A live RealSense camera."""

import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyrealsense2 as rs

from handfit.core.errors import HandfitError
from handfit.core.pictures import Rgbd
from handfit.io.depth.pictures import LONGEST_LAG
from handfit.io.depth.reader import DepthFrames, Overrides, with_color_camera
from handfit.io.devices.live import POLL_SECONDS, LiveSource, Samples
from handfit.io.timing import Stamped, TimeAxis

_SILENT_POLLS = 10


def connected_cameras() -> list[str]:
    devices = rs.context().query_devices()
    return [f"{each.get_info(rs.camera_info.name)} {each.get_info(rs.camera_info.serial_number)}" for each in devices]


def _lens(intrinsics: Any) -> dict[str, Any]:
    keys = {name: getattr(intrinsics, name) for name in ("width", "height", "fx", "fy", "ppx", "ppy", "coeffs")}
    return keys | {"model": intrinsics.model.name}


class RealSense(LiveSource):
    """`which` is empty for the first camera, a serial number, or a recording for the SDK to play as a camera."""

    def __init__(self, which: str, overrides: Overrides) -> None:
        super().__init__(backlog_limit=1)
        self._which, self._fps, self.uses_color = which, overrides.fps, False
        try:
            pipeline = rs.pipeline()
            profile = self._configuration().resolve(rs.pipeline_wrapper(pipeline))
            stream = profile.get_stream(rs.stream.depth).as_video_stream_profile()
            intrinsics = stream.get_intrinsics()
            unit = profile.get_device().first_depth_sensor().get_depth_scale()
        except RuntimeError as error:
            raise HandfitError(
                f"No RealSense depth stream at realsense:{which} ({error}). Plug it into a USB 3 port and close "
                "other programs that use it. `handfit doctor` lists the cameras."
            ) from error
        own = _lens(intrinsics) | {"depth_scale": float(f"{unit:.6g}"), "fps": stream.fps()}
        self.camera = overrides.applied(f"realsense:{which}", own, (intrinsics.height, intrinsics.width))
        self._axis = TimeAxis(self.camera.fps)
        self._depth_mode = intrinsics.width, intrinsics.height, rs.format.z16, stream.fps()
        self.has_color = bool(self._configuration(with_color=True).can_resolve(rs.pipeline_wrapper(pipeline)))

    def use_color(self) -> None:
        """As `Recording.use_color`."""

        def own() -> dict[str, Any]:
            profile = self._configuration(with_color=True).resolve(rs.pipeline_wrapper(pipeline))
            color = profile.get_stream(rs.stream.color).as_video_stream_profile()
            pose = profile.get_stream(rs.stream.depth).get_extrinsics_to(color)
            rotation = np.reshape(pose.rotation, (3, 3)).T.tolist()  # the SDK's is by columns
            return _lens(color.get_intrinsics()) | {"rotation": rotation, "translation": pose.translation}

        try:
            pipeline = rs.pipeline()
            self.camera, self.uses_color = with_color_camera(f"realsense:{self._which}", self.camera, own), True
        except RuntimeError as error:
            raise HandfitError(f"The RealSense gives no calibration of its colour camera ({error}).") from error

    def _configuration(self, with_color: bool = False) -> Any:
        configuration = rs.config()
        if Path(self._which).is_file():
            configuration.enable_device_from_file(self._which, repeat_playback=False)
        elif self._which:
            configuration.enable_device(self._which)
        if with_color:  # the depth's mode is fixed, since the SDK may prefer another beside colour
            configuration.enable_stream(rs.stream.depth, *self._depth_mode)
            configuration.enable_stream(rs.stream.color, rs.format.rgb8, self._depth_mode[-1])
        else:
            configuration.enable_stream(rs.stream.depth, rs.format.z16, round(self._fps or 0))
        return configuration

    def samples(self) -> Samples:
        with closing(self._stamped()) as frames:
            yield from self._axis(frames)

    def _stamped(self) -> DepthFrames:
        pipeline, silent_polls, last_number = rs.pipeline(), 0, None
        try:
            pipeline.start(self._configuration(self.uses_color))
        except RuntimeError as error:
            raise HandfitError(f"The RealSense did not start ({error}). Close other programs that use it.") from error
        try:
            while not self.is_stopped:
                has_come, frames = pipeline.try_wait_for_frames(round(1000 * POLL_SECONDS))
                silent_polls = 0 if has_come else silent_polls + 1
                self.status = "the camera sends nothing" if silent_polls >= _SILENT_POLLS else ""
                if self.status and Path(self._which).is_file():
                    return
                if not has_come or (frame := frames.get_depth_frame()).get_frame_number() == last_number:
                    continue
                if last_number is not None:
                    self.counts["lost on the link"] += max(frame.get_frame_number() - last_number - 1, 0)
                last_number = frame.get_frame_number()
                stamp, depth, color = frame.get_timestamp() / 1000, np.array(frame.get_data()), frames.get_color_frame()
                is_near = color and abs(color.get_timestamp() / 1000 - stamp) <= LONGEST_LAG
                yield Stamped(stamp, Rgbd(depth, np.array(color.get_data())) if is_near else depth, time.monotonic())
        except RuntimeError as error:
            raise HandfitError(f"The RealSense stopped ({error}). Check its cable.") from error
        finally:
            with suppress(RuntimeError):  # the SDK has stopped it already if the camera was unplugged
                pipeline.stop()
