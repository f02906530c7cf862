"""What all batch commands promise: no lost row, no overwritten file, any kind of worker."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from skface.cli import main, pool
from skface.cli.landmark_task import LandmarkTask
from skface.cli.pool import Outcome, outcomes
from skface.io import read_landmarks, read_table, write_landmarks
from tests.cli.helpers import rows, run, snapshot
from tests.cluster import Witness, cluster, witnesses  # noqa: F401


@pytest.fixture
def calls(monkeypatch):
    """The names of the files worked on. One named ``stop`` presses Ctrl-C, the first time."""
    names, call = [], LandmarkTask.__call__

    def watched(self, path):
        names.append(path.stem)
        if path.stem == "stop" and names.count("stop") == 1:
            raise KeyboardInterrupt
        return call(self, path)

    monkeypatch.setattr(LandmarkTask, "__call__", watched)
    return names


def many_links(put, count):
    put("a.npy")
    Path("s").mkdir()
    for number in range(count):
        os.link("a.npy", f"s/{number}.npy")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "skface", "skin", "grade", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: skface skin grade" in result.stdout
    assert not [name for name in ("numpy", "joblib", "tqdm") if name in result.stderr]


def test_processes_draw_the_same_pictures_as_threads(put, calls, monkeypatch):
    put("s/a.npy", "s/b.npy")
    Path("s/bad.obj").write_text("v 1 2")
    run("landmarks", "s", "--pictures", "p", "-j", 2, status=1)
    expected = rows(), snapshot("p")
    shutil.rmtree("p")
    calls.clear()
    monkeypatch.setattr(pool, "_MANY_PICTURES", 3)
    run("landmarks", "s", "--pictures", "p", "-j", 2, "--overwrite", status=1)
    assert (rows(), snapshot("p")) == expected
    assert calls == []


@pytest.mark.skipif(os.name == "nt", reason="Windows does not hand signal settings on")
def test_a_process_ignores_ctrl_c_even_before_it_is_set_up(monkeypatch):
    monkeypatch.setattr(pool, "_start_worker", None)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pool._processes(1) as workers:
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
            assert workers.submit(signal.getsignal, signal.SIGINT).result() == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_wrong_size_names_the_option_and_no_python(put):
    put("a.npy")
    run("landmarks", "a.npy", "--units", 0.01, status=1)
    assert rows()[0]["status"].endswith("give the scale with --units.")


def test_an_interrupted_run_resumes_to_the_same_table(put, calls):
    put("s/a.npy", "s/stop.npy", "s/z.npy")
    assert "run again" in run("landmarks", "s", "-j", 1, status=130)
    assert [row["file"] for row in rows()] == ["s/a.npy"]
    run("landmarks", "s", "--resume")
    assert calls.count("a") == 1
    run("landmarks", "s", "-o", "whole.csv", "-j", 3)
    assert rows() == rows("whole.csv")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_a_real_ctrl_c(put):
    many_links(put, 200)
    process = subprocess.Popen(
        [sys.executable, "-m", "skface", "landmarks", "s", "--pictures", "p"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore the signal, and so would their children.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not Path("p/1.png").exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert 0 < len(rows()) < 200
    assert {row["status"] for row in rows()} == {"ok"}


def test_a_row_cut_short_by_a_crash_is_made_again(put, calls):
    put("a.npy", "b.npy")
    run("landmarks", ".")
    whole = Path("landmarks.csv").read_bytes()
    Path("landmarks.csv").write_bytes(whole[:-100])
    run("landmarks", ".")
    assert Path("landmarks.csv").read_bytes() == whole
    assert sorted(calls) == ["a", "b", "b"]


def test_rows_of_other_files_stay_and_failures_are_retried(put):
    put("a.npy", "b.npy")
    Path("c.npy").touch()
    run("landmarks", "a.npy", "c.npy", "typo.npy", status=1)
    put("c.npy")
    run("landmarks", "b.npy", Path("c.npy").absolute(), "./c.npy")
    found = [(Path(row["file"]).name, row["status"]) for row in rows()]
    assert found == [("a.npy", "ok"), ("b.npy", "ok"), ("c.npy", "ok")]
    run("landmarks", "b.npy", "--overwrite")
    assert [row["file"] for row in rows()] == ["b.npy"]


@pytest.mark.parametrize("change", ["file", "option"])
def test_a_change_is_noticed_and_what_it_replaces_is_kept(put, change):
    put("a.npy", "b.npy")
    run("landmarks", "a.npy", "--meshlab", ".")
    write_landmarks("a.pp", [[1, 2, 3]], ["corrected"])
    before = rows()
    if change == "file":
        Path("b.npy").replace("a.npy")
    options = ["--units", 1.1] * (change == "option")
    assert "landmarks.earlier-1.csv" in run("landmarks", "a.npy", "--meshlab", ".", *options)
    assert rows()[0]["nose_tip_x"] != before[0]["nose_tip_x"]
    assert rows("landmarks.earlier-1.csv") == before
    assert read_landmarks("a.earlier-1.pp").names == ("corrected",)
    assert read_landmarks("a.pp")[0, 0] == float(rows()[0]["nose_tip_x"])


def test_corrections_in_a_spreadsheet_survive_a_rerun(put):
    put("a.npy", "b.npy")
    run("landmarks", "a.npy")
    (row,) = rows()
    edited = {name: cell.replace(".", ",") for name, cell in row.items()}
    edited.update(file="a.npy", nose_tip_x="-1,5", Subject="007")
    text = "\ufeff" + ";".join(edited).upper() + "\r\n" + ";".join(edited.values()) + "\r\n"
    Path("landmarks.csv").write_text(text, encoding="utf-8", newline="")
    run("landmarks", ".", "--pictures", "p")
    assert rows()[0] == {**row, "nose_tip_x": "-1.5", "SUBJECT": "007", "picture": "p/a.png"}
    assert Path("p/a.png").exists()


def test_namesakes_do_not_collide_within_a_run_or_between_runs(put):
    put("one/x.npy", "two/x.npy", "three/two/X.npy")
    run("landmarks", "one", "two", "--slicer", "m")
    run("landmarks", "three", "--slicer", "m", "-o", "other.csv")
    table = rows() + rows("other.csv")
    assert len({row["slicer"] for row in table}) == 3
    for row in table:
        assert read_landmarks(row["slicer"])[0, 0] == float(row["nose_tip_x"])


def test_outputs_among_the_inputs_overwrite_nothing_and_are_not_read_next_time(put):
    put("s/a.ply")
    Path("s/a.pp").write_text("marked by the lab")
    before = snapshot("s")
    for again in ([], [], ["--overwrite"]):
        run("landmarks", "s", "--aligned", "s", "--meshlab", "s", *again)
        assert [row["file"] for row in rows()] == ["s/a.ply"]
        assert before.items() <= snapshot("s").items()
        assert len(snapshot("s")) == 4


@pytest.mark.parametrize("output", ["a.npy", "link.csv", "marks.csv", "camera.json"])
def test_the_table_never_replaces_another_file(put, output):
    put("a.npy")
    Path("link.csv").symlink_to("a.npy")
    Path("marks.csv").write_text("file,nose_x,nose_y,nose_z\na.npy,1,2,3\n")
    Path("camera.json").write_text("{}")
    before = snapshot(".")
    run("landmarks", ".", "--intrinsics", "camera.json", "-o", output, "--overwrite", status=1)
    assert snapshot(".") == before


def test_names_stay_text(put, calls):
    names = ["=1+1.npy", "@a,b;c.npy", "$\\frac$ <b>.npy"]
    put(*names)
    for _ in range(2):
        run("landmarks", *names, "--pictures", "+p")
    assert len(calls) == 3
    assert not any(cell.startswith(("=", "@", "+")) for row in rows() for cell in row.values())
    assert read_table("landmarks.csv").text("file") == names


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_keeps_its_one_row(put):
    put(os.fsdecode(b"caf\xe9.npy"))
    run("landmarks", ".")
    assert "1 from an earlier run" in run("landmarks", ".")
    assert len(rows()) == 1


def test_without_an_output_the_table_is_printed_too(put):
    put("a.npy", "b.npy")
    assert CliRunner().invoke(main, ["landmarks", "."]).stdout == Path("landmarks.csv").read_text()
    assert "nose_tip_x" not in run("landmarks", ".", "-o", "landmarks.csv")


def test_pictures_are_the_same_on_any_number_of_threads(put):
    put(*(f"s/{number}.ply" for number in range(4)))
    for jobs in (1, 4):
        run("landmarks", "s", "--pictures", jobs, "-j", jobs, "--overwrite")
    assert sorted(snapshot("1").values()) == sorted(snapshot("4").values())


def test_a_cluster_gives_the_serial_results(put, cluster):  # noqa: F811
    put("a.npy", "b.npy", "c.npy")
    Path("d.npy").touch()
    run("landmarks", ".", "--meshlab", "m", "-j", 1, status=1)
    serial = rows(), snapshot("m")
    address = cluster.scheduler.address
    run("landmarks", ".", "--meshlab", "m", "--scheduler", address, "--overwrite", status=1)
    assert (rows(), snapshot("m")) == serial


def load(witness, path):
    return Outcome([{"value": witness.load()}])


def test_a_killed_worker_loses_no_file(tmp_path, cluster):  # noqa: F811
    tasks = {Path(str(n)): partial(load, Witness(n, tmp_path, fatal=n == 2)) for n in range(8)}
    with outcomes(tasks, None, cluster.scheduler.address) as finished:
        found = {int(file.name): outcome.rows for file, outcome in finished}
    assert found == {n: [{"value": n}] for n in range(8)}
    assert Path("killed").exists()
    assert os.getpid() not in witnesses(tmp_path)


def test_losing_the_scheduler_ends_the_run_in_one_line_and_blames_no_file(put):
    distributed = pytest.importorskip("distributed")
    many_links(put, 500)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    quick = "import skface.cli as cli; cli.options._CONNECT_SECONDS = 2; cli.main()"
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, silence_logs=50, **loopback
    ) as local:
        arguments = ["landmarks", "s", "--meshlab", "m", "--scheduler", local.scheduler_address]
        process = subprocess.Popen(
            [sys.executable, "-c", quick, *arguments], stderr=subprocess.PIPE, text=True
        )
        while process.poll() is None and not any(Path().glob("m/*.pp")):
            time.sleep(0.02)
    printed = process.communicate()[1]
    assert "Lost the Dask scheduler" in printed
    assert "Traceback" not in printed
    assert process.returncode == 1
    assert {row["status"] for row in rows()} == {"ok"}
