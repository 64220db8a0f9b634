"""The library's call for an evaluation."""

import os
from collections.abc import Mapping, Sequence
from itertools import product

import attrs
import numpy as np

from regkit.base.checking import checked, mistake
from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.evaluation.outcomes import Attempt, Evaluation, attempt
from regkit.evaluation.samples import Sample
from regkit.evaluation.trials import Trial, draw, usual_distortion
from regkit.geometry.limits import Limits, LimitsLike
from regkit.pipeline import PipelineLike, load_pipeline
from regkit.prepared import ImageLike
from regkit.protocols import Model
from regkit.spec.options import Options
from regkit.spec.parts import Part
from regkit.spec.reading import DEFAULT

MOST_ATTEMPTS = 10**6


def evaluate(
    samples: Sequence[Sample | ImageLike],
    pipelines: Sequence[PipelineLike] | Mapping[str, PipelineLike] = (DEFAULT,),
    *,
    distortion: LimitsLike | None = None,
    noise: Sequence[float] = (0.0,),
    trials: int = 10,
    within: float | None = None,
    model: Part[Model] | None = None,
    limits: LimitsLike | None = None,
    seed: int = 0,
) -> Evaluation:
    """Distort images in known ways, and see how well each pipeline undoes it. All get the same problems.

    Args:
        samples: Images or volumes, each aligned to a copy of itself, or `Sample`s.
        pipelines: Presets' names, spec files' paths or pipelines; or a mapping from labels to those.
        distortion: Ranges, written as `limits` are, for the transform that is to be found. By default they
            are 30 degrees, scales from 0.8 to 1.25, and a tenth of the image. A volume keeps its scale.
            `{}` distorts nothing.
        noise: Levels of Gaussian noise, as shares of each image's standard deviation.
        trials: How many distortions to draw for each sample.
        within: The inaccuracy, in the reference's pixels or a volume's mm, that counts as solved. By default
            it is 1, or the longest side of a voxel if that is less.
        model: As in `regkit.register`, for every pipeline.
        limits: Likewise.
        seed: Decides the distortions, the noise, and the optimizers' random numbers.
    """
    levels = sorted(set(checked(noise, tuple[float, ...], "noise")))
    options = Options(model=model, limits=limits, seed=seed)
    if checked(trials, int, "trials") < 1:
        raise mistake("trials", f"expected 1 or more, not {trials}")
    if not levels or levels[0] < 0:
        raise mistake("noise", f"expected levels of 0 or more, not {noise!r}")
    if within is not None and checked(within, float, "within") <= 0:
        raise mistake("within", f"expected a distance above 0, not {within:g}")
    for name, items in (("samples", samples), ("pipelines", pipelines)):
        if not isinstance(items, list | tuple | Mapping) or not items:
            raise InputError(f"{name}: expected a list of one or more")
    ranges = None if distortion is None else Limits.of(distortion)
    methods = {name: load_pipeline(source) for name, source in _labelled(pipelines).items()}
    if len(samples) * trials * len(levels) * len(methods) > MOST_ATTEMPTS:
        raise mistake("trials", f"an evaluation makes at most {MOST_ATTEMPTS:,} attempts")
    named = [_as_sample(sample, index) for index, sample in enumerate(samples)]
    # A bad file is met now, and not an hour into the run.
    frames = [Trial.of(sample).reference.frame for sample in named]
    dimensions = {frame.ndim for frame in frames}
    if len(dimensions) > 1:
        raise InputError(
            "samples: images are scored in pixels and volumes in millimetres; evaluate them apart"
        )

    attempts: list[Attempt] = []
    for index, turn in track("evaluating", list(product(range(len(named)), range(trials)))):
        if turn == 0:
            original = Trial.of(named[index])
        random = np.random.default_rng([seed, index, turn])
        bounds = usual_distortion(original.moving.frame) if ranges is None else ranges
        distorted = original.distorted(draw(bounds, random, original.moving.frame.ndim))
        for level in levels:
            trial = distorted.noisy(level, np.random.default_rng([seed, index, turn, 1]))
            attempts += [attempt(name, method, trial, options) for name, method in methods.items()]
    within = within or min([1.0, *(max(frame.spacing) for frame in frames if frame.ndim == 3)])
    return Evaluation(tuple(attempts), within, "mm" if dimensions == {3} else "px")


def _label(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


def _labelled(pipelines: Sequence[PipelineLike] | Mapping[str, PipelineLike]) -> Mapping[str, PipelineLike]:
    if isinstance(pipelines, Mapping):
        return pipelines
    return {_label(source, f"pipeline {index}"): source for index, source in enumerate(pipelines)}


def _as_sample(source: Sample | ImageLike, index: int) -> Sample:
    sample = source if isinstance(source, Sample) else Sample(source)
    return attrs.evolve(sample, name=sample.name or _label(sample.reference, f"sample {index}"))
