import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import regkit
from regkit import RegkitError, register_batch
from regkit.batch import Pair, work


def test_a_bad_pair_costs_only_itself_and_comes_first(study):
    Path("broken.png").write_text("not an image")
    pairs = [
        study.scan("a.png", 5),
        study.blank("b.png"),
        ("reference.png", "broken.png"),
        ("no.png", "c.png"),
    ]
    batch = register_batch(pairs, "out", model="rigid")
    assert [record.status for record in batch.records] == ["aligned", "failed", "error", "error"]
    assert not batch.ok
    assert not batch
    assert list(map(bool, batch.records)) == [True, False, False, False]
    assert batch.records[3].reason.endswith("no.png: no such file")
    rows = study.summary()
    assert [row["name"] for row in rows] == ["broken.png", "c.png", "b.png", "a.png"]
    assert float(rows[-1]["shift_x"]) == pytest.approx(5, abs=0.05)
    alone = regkit.register(*pairs[0], model="rigid")
    assert np.allclose(batch.records[0].matrix, alone.transform.matrix, atol=1e-6)
    assert np.array_equal(regkit.read_image("out/aligned/a.png").pixels, alone.warp("a.png"))
    assert os.listdir("out/aligned") == ["a.png"]  # noqa: PTH208


def test_a_second_run_does_only_what_has_changed(study):
    pairs = study.table(4)

    def redone(**options):
        return len(pairs) - register_batch(pairs, "out", **options).resumed

    assert (redone(), redone()) == (4, 0)
    os.utime("0.png", (0, 0))
    assert redone() == 0
    study.scan("1.png", 9)
    Path("out/aligned/2.png").unlink()
    assert redone() == 2
    assert {row["name"]: round(float(row["m02"])) for row in study.summary()}["1.png"] == 9
    assert (redone(model="translation"), redone(model="translation")) == (4, 0)
    study.scan("reference.png", 1)
    assert redone(model="translation") == 4


def test_a_changed_spec_is_noticed_but_not_a_moved_folder(study, monkeypatch):
    pairs = [study.scan("work/a.png", 3)]
    shutil.copy("reference.png", "work")
    monkeypatch.chdir("work")
    pairs, spec = [("reference.png", "a.png")], {"pipeline": "auto", "limits": {"angle": 5}}
    register_batch(pairs, "out", pipeline=spec)
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    assert register_batch(pairs, "out", pipeline=spec).resumed == 1
    assert register_batch(pairs, "out", pipeline={**spec, "limits": {"angle": 6}}).resumed == 0


def test_an_error_is_tried_again(study):
    pairs = [("reference.png", "late.png")]
    assert not register_batch(pairs, "out").ok
    study.scan("late.png", 2)
    assert register_batch(pairs, "out").records[0].written["output"] == "aligned/late.png"


def test_a_worker_prepares_a_shared_reference_once_and_keeps_to_its_threads(study, monkeypatch):
    shutil.copy("reference.png", "other.png")
    pairs = [(("reference.png", "other.png")[n % 2], moving) for n, (_, moving) in enumerate(study.table(4))]
    seen, prepare, before = [], work.prepare, (cv2.getNumThreads(), threadpool_info())

    def watched(pipeline, reference, job):
        seen.append((reference.name, {cv2.getNumThreads(), *(p["num_threads"] for p in threadpool_info())}))
        return prepare(pipeline, reference, job)

    monkeypatch.setattr(work, "prepare", watched)
    with ThreadPoolExecutor(1) as executor:
        assert register_batch(pairs, "out", executor=executor, images=False).ok
    assert seen == [("other.png", {1}), ("reference.png", {1})]
    assert cv2.getNumThreads() == before[0]
    assert all(pool in threadpool_info() for pool in before[1])
    assert not Path("out/aligned").exists()


def test_losing_every_worker_stops_with_a_remedy(study):
    with ThreadPoolExecutor(1) as executor:
        pass
    with pytest.raises(RegkitError, match="2 pairs to go; run the batch again"):
        register_batch(study.table(2), "out", executor=executor)


def test_users_text_stays_text(study):
    name = "=1+1 <img src=x> #é.png"
    pair = Pair(*study.scan(name, 1), notes={"@who": "-cmd", "status": "new"})
    page = register_batch([pair], "out").index.read_text(encoding="utf-8")
    (row,) = study.summary()
    assert (row["name"], row["'@who"], row["input_status"]) == (f"'{name}", "'-cmd", "new")
    assert "<img" not in page
    assert 'href="./aligned/%3D1%2B1%20%3Cimg%20src%3Dx%3E%20%23%C3%A9.png"' in page


@pytest.mark.parametrize(
    ("pairs", "options", "cause"),
    [
        ([], {}, "no pairs"),
        ([(np.eye(3), "a.png")], {}, "expected a path"),
        (["a.png"], {}, "each is a Pair"),
        ([Pair("a.png", "b.png", name="../c.png")], {}, "must stay inside"),
        ([("a.png", "b.png")], {"modle": "rigid"}, "did you mean 'model'"),
        ([("a.png", "b.png")], {"model": "rigd"}, "did you mean 'rigid'"),
        ([("a.png", "b.png")], {"threads": 0}, "1 or more"),
        ([("a.png", "b.png")], {"images": False, "labels": True}, "labels bears on the aligned image"),
    ],
)
def test_a_mistake_is_met_before_any_work(study, pairs, options, cause):
    with pytest.raises(RegkitError, match=cause):
        register_batch(pairs, "out", **options)
    assert not Path("out").exists()


def test_a_channel_axis_that_no_file_would_heed_is_refused(study):
    with pytest.raises(RegkitError, match="channel_axis is for"):
        register_batch([study.scan("a.png", 5)], "out", channel_axis=0)


def test_blas_gets_its_threads_back_while_the_workers_live(study):
    pairs = study.table(2)
    script = (
        "import concurrent.futures, numpy, regkit, threadpoolctl\n"
        "def threads(): return {p['filepath']: p['num_threads'] for p in threadpoolctl.threadpool_info()}\n"
        "before = threads()\n"
        "with concurrent.futures.ThreadPoolExecutor(2) as pool:\n"
        f"    assert regkit.register_batch({pairs}, 'out', executor=pool)\n"
        "    print(max(before.values()), before.items() <= threads().items())"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    if run.stdout.startswith("1 "):
        pytest.skip("BLAS has one thread here to begin with")
    assert run.stdout.split() == ["2", "True"], run.stderr
