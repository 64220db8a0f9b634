"""Repeat both papers' experiments, and print the tables of docs/papers.md.

python -m benchmarks.papers FOLDER
"""

import argparse
import json
from collections import defaultdict
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import regkit
from benchmarks.yardstick import run as yardstick
from benchmarks.yardstick.cases import cases, noisy_brains
from regkit.evaluation import Sample, Trial, attempt, evaluate
from regkit.geometry.matrices import lattice
from regkit.metrics import compare
from regkit.spec.options import Options
from regkit.synthetic import two_contrast_pair

RIVALS = Path(__file__).parent / "rivals"
METHODS = {
    "1: DWT, MI": RIVALS / "dwt-mi.toml",
    "2: DWT, NCC": RIVALS / "dwt-ncc.toml",
    "3: pixels, MI": RIVALS / "pixel-mi.toml",
    "alam-thesis": "alam-thesis",
    "alam": "alam",
}
OUTDOOR = ("cross-season", "day-night", "optical-optical", "rgb-nir")
# Stand-ins for the thesis's Toy, Room, SAR2, Tree and MRI.
KINDS = ("multi-focus", "multi-exposure", "sar-sar", "thermal-visible", "t1-t2")
SIDE = 256
# The first example of each in section 4.5, as the transform that undoes it.
DISTORTIONS = {
    "4.1: x, y": {"shift_x": -20, "shift_y": -30},
    "4.2: y, angle": {"shift_y": -30, "angle": -10},
    "4.3: x, shear": {"shift_x": -30, "shear_x": -0.6},
    "4.4: x, y, angle": {"shift_x": 30, "shift_y": 40, "angle": -10},
}
REACH = {"shift_x": 50, "shift_y": 50, "angle": 15, "shear_x": 0.7}
AT_REST = {"shift_x": 0, "shift_y": 0, "angle": 0, "shear_x": 0, "scale": (1, 1)}
NOISE = (0, 0.5, 1, 2)


def show(*rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    print(lines[0], "|---" * len(rows[0]) + "|", *lines[1:], "", sep="\n", flush=True)


def solved(errors, bound):
    return f"{sum(error < bound for error in errors)}/{len(errors)}"


def tally(outcomes, bound):
    """Table cells for pairs of an error and whether it was trusted."""
    errors, trusted = [error for error, _ in outcomes], [error for error, ok in outcomes if ok]
    worst = f"{max(trusted):.2f} px" if trusted else ""
    return solved(errors, bound), f"{np.median(errors):.2f} px", len(trusted), worst


def chosen(suite, folder, every, groups=None):
    return islice((c for c in cases(suite, folder) if groups is None or c.group in groups), 0, None, every)


def calnegru(folder, every):
    """Tables I to III."""
    published = {
        "I: one parameter": ("paper-single", None, 1, "100%"),
        "I: similarity": ("paper-similarity", None, 1, "100%"),
        "II: outdoor": ("real", OUTDOOR, 5, "98%"),
        "III: T1-T2": ("paper-brain", ["t1-t2"], 5, "96%"),
        "III: T1-PD": ("paper-brain", ["t1-pd"], 5, "94%"),
        "III: T2-PD": ("paper-brain", ["t2-pd"], 5, "98%"),
    }
    method, rows = yardstick.method("regkit:calnegru"), []
    for name, (suite, groups, bound, theirs) in published.items():
        errors = []
        for case in chosen(suite, folder, every, groups):
            case.model = "similarity"
            errors.append(yardstick.attempt(method, case)["error"])
        rows.append([name, f"{bound} px", theirs, solved(errors, bound), f"{np.median(errors):.2f} px"])
    show(["table", "under", "paper", "`calnegru`", "median inaccuracy"], *rows)


def aligned_samples(folder):
    """The middle pair of each kind, cut to its centre."""
    pairs = [p for p in json.loads((folder / "pairs.json").read_text()) if p["role"] in ("aligned", "brain")]
    for kind in KINDS:
        group = [pair for pair in pairs if pair["group"] == kind]
        images = [
            regkit.read_image(folder / group[len(group) // 2][r]).grey() for r in ("reference", "moving")
        ]
        top, left = (np.array(images[0].shape) - SIDE).clip(0) // 2
        yield Sample(*(image[top : top + SIDE, left : left + SIDE] for image in images), name=kind)


def alam(folder, every):
    """Tables 4.1 to 4.4. Each method searches the parameters that were changed, and no others."""
    originals, rows = [Trial.of(sample) for sample in aligned_samples(folder)][::every], []
    for table, values in DISTORTIONS.items():
        limits, found = AT_REST | {name: REACH[name] for name in values}, defaultdict(list)
        for trial in (original.distorted(values) for original in originals):
            for name, source in METHODS.items():
                tried = attempt(name, regkit.load_pipeline(source), trial, Options(limits=limits))
                m = compare(trial.reference, trial.moving, tried.transform)
                found[name].append([tried.inaccuracy, m.rmsd, m.nrmsd, m.nccc, m.prrmse])
        lowest = np.min([np.array(found[name])[:, 1] for name in METHODS if name != "alam"], axis=0)
        for name, scores in found.items():
            errors, *metrics = np.transpose(scores)
            means = (f"{np.mean(metric):.4g}" for metric in metrics)
            rows.append(
                [
                    table,
                    name,
                    *means,
                    "" if name == "alam" else sum(metrics[0] == lowest),
                    solved(errors, 1),
                    f"{np.median(errors):.2f} px",
                ]
            )
    show(
        [
            "table",
            "method",
            "RMSD",
            "NRMSD",
            "NCCC",
            "PRRMSE",
            "lowest RMSD",
            "under 1 px",
            "median inaccuracy",
        ],
        *rows,
    )


def real(folder, every):
    """Section 4.7: pairs that nobody distorted, judged by their publishers' landmarks."""
    rows = []
    for group in ("optical-optical", "sar-optical"):
        for case in chosen("real", folder, every, [group]):
            limits = {"angle": 20, "shift": min(case.reference.shape) / 4}
            found = (
                regkit.register(case.reference, case.moving, pipeline="alam-thesis", limits=limits),
                regkit.register(case.reference, case.moving, pipeline="alam", limits=limits),
                regkit.register(case.reference, case.moving),
            )
            rows.append(
                [case.name, group, *(f"{case.error(r.transform.matrix):.1f} px, {r.status}" for r in found)]
            )
    show(["pair", "kind", "`alam-thesis`", "`alam`", "`auto`"], *rows)


def noise(folder, every):
    """The sweep that the thesis leaves for later."""
    samples, ranges = list(aligned_samples(folder))[::every], {"shift": 30}
    options = {"distortion": ranges, "limits": ranges, "model": "translation", "noise": NOISE, "trials": 1}
    errors = defaultdict(lambda: defaultdict(list))
    for tried in evaluate(samples, {**METHODS, "calnegru": "calnegru"}, **options).attempts:
        errors[tried.pipeline][tried.noise].append(tried.inaccuracy)
    rows = [
        [name, *(f"{solved(e, 1)}, {np.median(e):.1f} px" for e in levels.values())]
        for name, levels in errors.items()
    ]
    show(["method", *(f"noise {level:g}" for level in NOISE)], *rows)


def brains(folder, every):
    """Calnegru's claim of robustness, on T1 against T2 and PD."""
    method, rows = yardstick.method("regkit:calnegru"), []
    for share, draws in (0.05, 1), (0.1, 3), (0.15, 1):
        drawn = (case for seed in range(draws) for case in noisy_brains(folder, share, seed))
        tried = [yardstick.attempt(method, case) for case in islice(drawn, 0, None, every)]
        rows.append([f"{share:.0%}", *tally([(each["error"], each["claimed"]) for each in tried], 5)])
    show(["noise", "under 5 px", "median inaccuracy", "trusted", "worst trusted"], *rows)


def demo(folder, every):
    """Both forms of Alam's method on generated pairs, whose scale of 0.85 they are not told."""
    poses = list(product((128, 256, 512), (2, 5, 10), range(2)))[::every]
    pairs, rows = [two_contrast_pair(size, angle=angle, seed=seed) for size, angle, seed in poses], []
    for name, limits in product(("alam-thesis", "alam"), (None, {"angle": 20, "shift": 30})):
        outcomes = []
        for pair in pairs:
            result = regkit.register(pair.reference, pair.moving, pipeline=name, limits=limits)
            points = lattice(pair.moving.shape, 8)
            gaps = np.linalg.norm(result.transform(points) - pair.truth(points), axis=1)
            outcomes.append((gaps.mean(), result.ok))
        rows.append([f"`{name}`", "angle, shift" if limits else "none", *tally(outcomes, 0.5)])
    show(["preset", "limits", "under 0.5 px", "median inaccuracy", "trusted", "worst trusted"], *rows)


def ceiling(folder, every):
    """How many of Table II's pairs the similarity that is fitted to their own landmarks brings under 5 px."""
    errors = []
    for case in chosen("real", folder, every, OUTDOOR):
        moving, reference = case.points_moving @ [1, 1j], case.points_reference @ [1, 1j]
        errors.append(np.abs(np.polyval(np.polyfit(moving, reference, 1), moving) - reference).mean())
    print(f"A similarity fitted to the outdoor landmarks: {solved(errors, 5)} under 5 px\n")


EXPERIMENTS = {
    experiment.__name__: experiment for experiment in (calnegru, ceiling, brains, demo, alam, real, noise)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of images with a pairs.json")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    for name in args.only:
        EXPERIMENTS[name](args.folder, args.every)


if __name__ == "__main__":
    main()
