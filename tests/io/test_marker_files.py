"""C3D, TRC and MP4, each through a reader that did not write it."""

from dataclasses import replace

import av
import c3d
import numpy as np
import pytest
from support import random_hand
from trc import TRCData

import handfit
from handfit import Frame, Poses, Shape


def read_c3d(path):
    with path.open("rb") as file:
        reader = c3d.Reader(file)
        points = np.array([np.where(each[:, 3:4] < 0, np.nan, each[:, :3]) for _, each, _ in reader.read_frames()])
        assert reader.get("POINT:UNITS").string_value.strip() == "mm"
        return [name.strip() for name in reader.point_labels], reader.point_rate, points


def read_trc(path):
    (data := TRCData()).load(path)
    assert data["Units"] == "mm"
    return data["Markers"], data["DataRate"], np.array([data[name] for name in data["Markers"]]).swapaxes(0, 1)


@pytest.mark.filterwarnings("ignore:No analog data")
@pytest.mark.parametrize(("name", "read"), [("both hands.C3D", read_c3d), ("both hands.trc", read_trc)])
def test_markers_keep_their_times_and_their_gaps(tmp_path, name, read):
    hands = [[replace(random_hand(n, side), shape=Shape.average()) for side in ("left", "right")] for n in range(20)]
    del hands[3][1]
    Poses.from_frames(Frame(n, 7 + n / 50, hands[n]) for n in range(20) if not 10 <= n < 14).save(tmp_path / name)
    names, rate, points = read(tmp_path / name)
    assert (len(points), rate) == (20, pytest.approx(50))
    assert np.isnan(points[10:14]).all()
    assert np.isnan(points[3, names.index("right_wrist")]).all()
    for n in (0, 2, 3, 4, 9, 14, 19):
        upright = 1000 * hands[n][0].joints[8] * [1, -1, -1]
        assert points[n, names.index("left_index_tip")] == pytest.approx(upright, abs=0.002)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_mp4_plays_at_the_true_speed(depth_folder, tmp_path):
    handfit.write_outputs(handfit.track(depth_folder, fps=90), tmp_path / "overlay.mp4")
    with av.open(tmp_path / "overlay.mp4") as container:
        pictures = list(container.decode(video=0))
    assert [picture.time for picture in pictures] == pytest.approx(np.arange(20) / 90, abs=0.0002)
    assert np.ptp(pictures[5].to_ndarray(format="rgb24").astype(int), axis=2).max() > 100  # the skeleton's colours
