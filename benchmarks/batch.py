"""Measure how `regkit batch` scales with workers, and whether a killed run resumes to the same table.

Each time is the whole command's, starting up included. Run it on an idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from regkit import write_image
from regkit.synthetic import two_contrast_pair

SCENES = 8  # Drawing a scene takes longer than aligning it, so each is used again with new noise.


def make_pairs(folder: Path, count: int, size: int) -> None:
    random = np.random.default_rng(0)
    scenes = [two_contrast_pair(size, angle=45 * n + 10, seed=n) for n in range(min(SCENES, count))]
    rows = ["reference,moving"]
    for number in range(count):
        scene, names = scenes[number % SCENES], (f"reference-{number}.png", f"moving-{number}.png")
        for name, image in zip(names, (scene.reference, scene.moving), strict=True):
            write_image(folder / name, np.clip(random.normal(image, 3), 0, 255).astype(np.uint8))
        rows.append(",".join(names))
    (folder / "pairs.csv").write_text("\n".join(rows))


def start(output: Path, jobs: int) -> subprocess.Popen[str]:
    arguments = ["batch", "pairs.csv", "-o", output.name, "--jobs", str(jobs)]
    return subprocess.Popen(
        [sys.executable, "-m", "regkit", *arguments], cwd=output.parent, stdout=subprocess.PIPE, text=True
    )


def finish(output: Path, jobs: int) -> tuple[float, str]:
    """The seconds that a whole run takes, and its tally."""
    began, run = time.perf_counter(), start(output, jobs)
    said = run.communicate()[0]
    if run.returncode not in (0, 1):
        sys.exit(f"the batch ended with status {run.returncode}")
    return time.perf_counter() - began, said.splitlines()[0]


def recorded(output: Path) -> list[str]:
    path = output / "records.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    events = (json.loads(line) for line in lines if line.endswith("}}}}"))  # whole records of pairs
    return [event["pair"]["name"] for event in events]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=400)
    parser.add_argument("--size", type=int, default=256, help="each image's side, in pixels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        one, two, killed = (Path(scratch, name) for name in ("one", "two", "killed"))
        make_pairs(Path(scratch), options.pairs, options.size)
        rates = []
        for jobs, output in enumerate((one, two), 1):
            seconds, tally = finish(output, jobs)
            rates.append(options.pairs / seconds)
            print(f"--jobs {jobs}: {rates[-1]:.1f} pairs a second ({tally})")
        print(f"two workers over one: {rates[1] / rates[0]:.2f}x")

        run = start(killed, 2)
        while len(recorded(killed)) < options.pairs // 2 and run.poll() is None:
            time.sleep(0.05)
        run.kill()
        run.communicate()
        print(f"killed after {len(recorded(killed))} pairs, and resumed: {finish(killed, 2)[1]}")
        names = recorded(killed)
        print(f"pairs recorded twice: {len(names) - len(set(names))}")
        tables = {(output / "summary.csv").read_bytes() for output in (one, two, killed)}
        print(f"the three tables are {'the same' if len(tables) == 1 else 'NOT the same'}")


if __name__ == "__main__":
    main()
