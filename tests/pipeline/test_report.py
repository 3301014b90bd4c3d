import csv
import shutil

import pytest
from distributed import LocalCluster

import handfit
from handfit import HandfitError


@pytest.fixture(scope="module")
def study(depth_folder, take_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    shutil.copytree(depth_folder, folder / "ann" / "day 1")
    shutil.copytree(take_folder, folder / "ann" / "controller")
    shutil.copy(depth_folder / "labels.csv", folder / "=1+<script>.csv")
    (folder / "broken.bag").write_text("not a bag")
    (folder / "notes.docx").write_text("not a recording")
    return folder


def test_every_kind_of_recording_is_measured_and_a_bad_one_stops_nothing(study, tmp_path):
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        result = handfit.report(study, tmp_path, cluster=cluster.scheduler_address)
    assert result.measured == ["=1+<script>.csv", "ann/controller", "ann/day 1"]
    assert [*result.failures] == ["broken.bag"]
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert page.count('src="data:image/png') == page.count("src=") == 3
    assert "damaged" in page
    assert "goniometer" in page
    with (tmp_path / "measures.csv").open() as file:
        values = {(*row[:1], *row[2:4]): row[4] for row in csv.reader(file)}
    tracked, true = (float(values[name, "index_aperture", "most_mm"]) for name in ("ann/day 1", "'=1+<script>.csv"))
    assert tracked == pytest.approx(true, abs=6)


def test_nothing_is_replaced_and_nothing_to_measure_is_an_error(study, tmp_path):
    with pytest.raises(HandfitError, match="there already"):
        handfit.report(study, study)
    with pytest.raises(HandfitError, match="No recording"):
        handfit.report(tmp_path, tmp_path / "out")
    with pytest.raises(HandfitError, match=r"Nothing was measured\. gone\.bag: It does not exist"):
        handfit.report(tmp_path / "gone.bag", tmp_path / "out")
