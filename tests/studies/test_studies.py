import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel
from support import ROOT, handfit_cli, table_rows, wait_until

from handfit import HandfitError
from handfit.core.progress import no_progress
from handfit.io.storage.dataset import write_dataset
from handfit.studies import controller_jobs, controller_studies, folds
from handfit.studies.catalogue import CONTROLLER_STUDIES, DEPTH_STUDIES, _study, run_study
from handfit.studies.folds import StudyData, dataset_of, merged_groups
from handfit.studies.report import Context, write_report
from handfit.studies.study import BUDGETS, Claim, Job, Plot, Study, Value, run_jobs
from handfit.studies.verdicts import judge
from handfit.training.capacitive.probing import fit_on_one_thread

TOKEN = replace(
    BUDGETS["quick"],
    folds=1,
    samples=64,
    default_samples=5000,
    width=0.1,
    subjects=2,
    take_samples=80,
    crowd=50,
    runs=1,
    frames=4,
)


@pytest.mark.parametrize("name", CONTROLLER_STUDIES + DEPTH_STUDIES)
def test_every_study_runs_and_reports(tmp_path, monkeypatch, name):
    # New processes are slow.
    monkeypatch.setattr("handfit.studies.study.results_of", lambda calls, _: ((k, f()) for k, f in calls.items()))
    monkeypatch.setattr(controller_jobs, "_TESTED_SAMPLES", 6)
    run_study(name, tmp_path, TOKEN)
    page, rows = (tmp_path / "report.html").read_text(), table_rows(tmp_path / "results.csv")
    assert all(word in page for word in ("The data is simulated", "quick budget", "data:image/png"))
    assert ("Frames in a run" in page, "Folds" in page) == (name in DEPTH_STUDIES, name not in DEPTH_STUDIES)
    assert ("Makris" in page, "Arimatsu" in page) == (name in DEPTH_STUDIES, name in CONTROLLER_STUDIES[:-1])
    assert ">nan<" not in page
    assert "http" not in page.replace("data:image/png;base64,", "\0").split("\0")[0]
    assert {"default", "fit", "built-in", "default, from nothing"} & {row["method"] for row in rows}
    assert np.isfinite([float(row["value"]) for row in rows]).all()


def test_the_reduced_layouts_have_the_papers_counts(controller):
    assert [len(set(merged_groups(controller, *merge))) for merge in ((1, 1), (2, 1), (1, 2), (2, 2))] == [
        62,
        31,
        34,
        17,
    ]


@pytest.mark.parametrize("study", [controller_studies.subjects, controller_studies.movements])
def test_no_fold_sees_what_it_holds_out(controller, monkeypatch, study):
    """Scrambling all that is held out, in the subjects and in the crowd, must leave every weight as it was."""
    source = StudyData.of(TOKEN, controller)
    clean, crowd = dataset_of(source), folds.crowd_of(controller, 0, 200)
    monkeypatch.setattr("handfit.core.inference.Network.__init__", None)  # nor may any stored model be loaded
    for job in study(TOKEN, source).jobs:
        fold = job.argument
        if fold.network not in ("resnet", "default"):
            continue

        def learned(is_scrambled, fold=fold):
            def spoil(takes):
                return [
                    t._replace(counts=t.counts[::-1] / 2, joints=-t.joints) if is_scrambled(t) else t for t in takes
                ]

            monkeypatch.setattr(folds, "dataset_of", lambda _: clean._replace(takes=spoil(clean.takes)))
            monkeypatch.setattr(folds, "crowd_of", lambda *_: spoil(crowd))
            fitted = fit_on_one_thread(folds.split(fold)[0], controller_jobs._plan(fold))
            return fitted.history, [weight.numpy().tobytes() for weight in fitted.network.state_dict().values()]

        untouched = learned(lambda take: False)
        assert learned(lambda take, fold=fold: getattr(take, fold.field) == fold.held_out) == untouched
        assert learned(lambda take, fold=fold: getattr(take, fold.field) != fold.held_out) != untouched
    assert not {take.shape.tobytes() for take in crowd} & {take.shape.tobytes() for take in clean.takes}


def test_the_best_electrodes_of_the_cylinder_serve_every_finger(cylinder):
    chosen = controller_jobs.best_electrodes(cylinder, folds.crowd_of(cylinder, 0, 200), 4)
    assert len({cylinder.names[electrode].split("_")[0] for electrode in chosen}) >= 3


@pytest.mark.slow
def test_a_study_on_ones_own_data_from_the_command_line_resumes(controller, tmp_path):
    write_dataset(tmp_path / "data", controller, [dataset_of(StudyData.of(TOKEN, controller)).takes], False)
    command = (
        "study",
        "saliency",
        "--data",
        tmp_path / "data",
        "-o",
        tmp_path / "out",
        "--folds",
        1,
        "--samples",
        64,
        "--width",
        0.1,
        "--crowd",
        50,
    )
    handfit_cli(*command)
    first, (kept, lost) = (tmp_path / "out" / "results.csv").read_text(), sorted((tmp_path / "out" / "jobs").iterdir())
    stamp = kept.stat().st_mtime_ns
    lost.unlink()
    handfit_cli(*command)
    assert ((tmp_path / "out" / "results.csv").read_text(), kept.stat().st_mtime_ns) == (first, stamp)
    assert "The data is recorded" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(tmp_path):
    from distributed import Client, LocalCluster

    jobs = _study("noise", replace(TOKEN, frames=40), [], None)[0].jobs
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster) as client:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host",
            "127.0.0.1",
        ]
        options = ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
        workers = [subprocess.Popen([*command, *options], cwd=ROOT, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            wait_until(lambda: len(client.nthreads()) == 2)
            remote = run_jobs(
                jobs,
                tmp_path / "remote",
                cluster.scheduler_address,
                lambda _, done, total: done == 4 and workers[0].kill(),
            )
            assert workers[0].wait(10) < 0
        finally:
            for worker in workers:
                worker.kill()
    assert remote == run_jobs(jobs, tmp_path / "local", None, lambda *_: None)


def test_users_names_stay_text(tmp_path):
    name = "=<script>$x^</script>$"
    values = [Value(name, name, "0", "Ep_mm", "", 1.0)]
    write_report(tmp_path, Study("t", "m", [], [Plot("bars", "Ep_mm", "x")]), Context("", True, "", {}), values)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert table_rows(tmp_path / "results.csv")[0]["method"] == f"'{name}"


@pytest.mark.parametrize("seed", range(12))
def test_a_verdict_is_that_of_a_paired_t_test(seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, 1, 5) + rng.normal([[0.3 * (seed % 3 - 1)], [0]], 0.15, (2, 5))
    values = [
        Value(m, "", str(n), "Ep_mm", "", np.exp(x))
        for m, row in zip("ab", logs, strict=True)
        for n, x in enumerate(row)
    ]
    less, greater = (ttest_rel(*logs, alternative=side).pvalue < 0.05 for side in ("less", "greater"))
    expected = "holds" if less else "does not hold" if greater else "cannot be told"
    assert judge(Claim("", "Ep_mm", ("a", ""), ("b", "")), values[::-1]).word == expected


@contextmanager
def cluster_of(tmp_path, workers):
    """A scheduler in a process of its own, at which a job may kill one worker."""
    place, quiet = tmp_path / "scheduler.json", {"stderr": subprocess.DEVNULL, "start_new_session": True}
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", place]
    variables = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", "0", *options]
    processes = [subprocess.Popen(command, env=variables, **quiet)]
    command = [sys.executable, "-m", "distributed.cli.dask_worker", "--nthreads", "1", *options]
    processes += [subprocess.Popen(command, **quiet) for _ in range(workers)]
    try:
        wait_until(lambda: place.exists() and place.read_text().endswith("}"))
        yield json.loads(place.read_text())["address"], processes[0]
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_a_cluster_without_workers_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("handfit.core.executors.WORKER_WAIT", 1)
    with cluster_of(tmp_path, 0) as (address, _), pytest.raises(HandfitError, match="no worker for 1 s"):
        run_jobs([Job("m", "", "0", dict, {"a": 1})], tmp_path, address, no_progress)


def test_a_job_that_kills_workers_and_a_lost_scheduler_are_named_and_the_rest_resumes(tmp_path, capfd):
    good, fatal = Job("good", "", "0", dict, {"a": 1}), Job("fatal", "x", "run 0", os._exit, 1)
    with cluster_of(tmp_path, 1) as (address, scheduler):
        run_jobs([good], tmp_path, address, no_progress)
        with pytest.raises(HandfitError, match=r"1 of 2 jobs .*fatal, x, run 0.*killed each worker.*resumes"):
            run_jobs([good, fatal], tmp_path, address, no_progress)
        threading.Timer(2, scheduler.kill).start()
        with pytest.raises(HandfitError, match="was lost"):
            run_jobs([good, Job("slow", "", "0", time.sleep, 60)], tmp_path, address, no_progress)
    assert "Traceback" not in capfd.readouterr().err
    assert run_jobs([good], tmp_path, address, no_progress) == [Value("good", "", "0", "a", "", 1.0)]
