"""Registering one pair with a spec: from the images' own pixels to the pictures' and back."""

import math
from typing import cast

import attrs
import numpy as np

from regkit.base.arrays import Points
from regkit.base.errors import InputError
from regkit.cascade.attempts import Attempts
from regkit.cascade.plan import Plan
from regkit.engine.candidate import Candidate
from regkit.engine.nonrigid.landmarks import Landmarks
from regkit.engine.picture import Picture
from regkit.engine.runner import Runner
from regkit.engine.stage import StageRecord
from regkit.files.start import start_from
from regkit.geometry.bspline import rescaled
from regkit.geometry.matrices import identity, inverted, lattice, project
from regkit.geometry.transform import Transform, linear
from regkit.spec import parts
from regkit.spec.options import Options
from regkit.spec.stages import Spec
from regkit.verdict.objections import apart
from regkit.verdict.verdict import Verdict

_SMALLEST = 12  # pixels across; the search is made for 32 and more
_THINNEST = 5  # voxels through a slab
_NARROWEST = 0.02  # overlap that a start may bring the stages down to
_ROUGH = 0.25  # by which a glance may miss that overlap
_LOOKS = 1600  # points at which that overlap is measured
_TOLERANCE = {2: 0.01, 3: 0.03}  # of the reference's size; a volume is fewer samples across


@attrs.frozen(eq=False)
class Outcome:
    """The answer, its model's name and its score, the verdict on it, and what each stage did."""

    transform: Transform
    model: str
    score: float
    verdict: Verdict
    records: tuple[StageRecord, ...]


def run(
    spec: Spec,
    reference: Picture,
    moving: Picture,
    options: Options,
    landmarks: tuple[Points, Points] | None = None,
) -> Outcome:
    """Register one pair. A start in `options` must be a transform, and its limits replace the spec's.

    `landmarks` are those that the start was made from, in the moving image and in the reference.
    """
    ndim = reference.ndim
    if moving.ndim != ndim:
        raise InputError("one of these is an image and the other a volume; take a slice of the volume")
    named = [model for stage in spec.stages if stage.takes(ndim) for model in stage.models]
    named += filter(None, [options.model])
    spec, asked = (
        spec.for_dimension(ndim),
        options.model and parts.for_dimension("model", options.model, ndim),
    )
    plan = Plan.of(spec.stages, asked)
    options.limits.check_dimension(ndim)
    plan.check(options.limits)
    start = cast(Transform | None, options.initial) or start_from(reference.image.frame, moving.image.frame)
    runner = Runner(
        reference,
        moving,
        limits=options.limits,
        start=None if start is None else rescaled(start, reference.from_image, moving.from_image),
        # A model that is to be chosen must describe the whole transform, and not the change from the headers.
        conform=options.initial is not None or (start is not None and len(plan.family) > 1),
        mirror=options.mirror,
        seed=options.seed,
        landmarks=landmarks
        and Landmarks(*map(project, (moving.from_image, reference.from_image), landmarks)),
    )
    tolerance = _TOLERANCE[ndim] * math.prod(reference.shape) ** (1 / ndim)
    if options.tolerance:
        tolerance = options.tolerance / (reference.ruler.millimetres or 1)
    found, flaw = None, _flaw(reference, "reference") or _flaw(moving, "moving")
    if not flaw:
        if start:
            plan = plan.from_a_start().down_to(max(_overlap(runner, plan) / 2, _NARROWEST))
        found = Attempts(plan, runner, spec.evidence, tolerance).answer()
    if found:
        best, verdict = found
        transform, verdict = _between_images(best.transform, runner), _for_images(verdict, runner)
    else:
        transform = linear(identity(ndim), reference=reference.image.frame, moving=moving.image.frame)
        best = Candidate(transform, 0.0, plan.curved[-1].models[0] if plan.curved else plan.family[0])
        reason = flaw or apart("No pose gives the images enough overlap").reason
        verdict = Verdict(status="failed", reason=reason)
    model = next((m for m in named if parts.for_dimension("model", m, ndim) == best.model), best.model)
    return Outcome(transform, parts.name_of("model", model), best.score, verdict, tuple(runner.records))


def _flaw(picture: Picture, role: str) -> str | None:
    if picture.area == 0:
        return f"The {role} image has no valid pixels; check its mask and its missing values."
    if picture.blank:
        return f"The {role} image is all one value, so there is nothing to align; check the file or channel."
    if picture.ndim == 3 and (min(picture.shape) < _THINNEST or picture.area < _SMALLEST**3):
        return f"The {role} volume is too small to align; it needs about 8 slices of 32 valid voxels a side."
    if picture.ndim == 2 and (min(picture.shape) < _SMALLEST or picture.area < _SMALLEST**2):
        return f"The {role} image is too small to align; it needs about 32 valid pixels a side."
    return None


def _overlap(runner: Runner, plan: Plan) -> float:
    """The share of the smaller image that the start lays on the other, or less if that is enough."""
    wanted, probes = 2 * max(stage.overlap for stage in plan.linear), runner.moving.probes
    if runner.reference.covers(project(runner.start, probes)).mean() > wanted + _ROUGH:
        return wanted
    pairs = (
        (runner.moving, runner.start, runner.reference),
        (runner.reference, inverted(runner.start), runner.moving),
    )
    shares = []
    for own, matrix, other in pairs:
        points = lattice(own.shape, round(_LOOKS ** (1 / own.ndim)))
        points = points[own.covers(points)]
        shares.append(np.count_nonzero(other.covers(project(matrix, points))) / max(len(points), 1))
    return float(max(shares))


def _between_images(transform: Transform, runner: Runner) -> Transform:
    reference, moving = runner.reference, runner.moving
    transform = rescaled(transform, inverted(reference.from_image), inverted(moving.from_image))
    return transform.between(reference=reference.image.frame, moving=moving.image.frame)


def _for_images(verdict: Verdict, runner: Runner) -> Verdict:
    back, tiles = inverted(runner.reference.from_image), verdict.tiles
    if len(tiles.centres):
        tiles = attrs.evolve(
            tiles, centres=project(back, tiles.centres), offsets=tiles.offsets @ back[:-1, :-1].T
        )
    if verdict.spread:
        spread = attrs.evolve(verdict.spread, matrix=back @ verdict.spread.matrix)
        verdict = attrs.evolve(verdict, spread=spread)
    rivals = tuple(attrs.evolve(r, transform=_between_images(r.transform, runner)) for r in verdict.rivals)
    unit, covariance = runner.reference.ruler.millimetres, verdict.covariance
    if unit and covariance is not None:
        axes = runner.reference.to_world[:-1, :-1]
        covariance = axes @ covariance @ axes.T
    error, tolerance = (length * (unit or 1) for length in (verdict.error, verdict.tolerance))
    return attrs.evolve(
        verdict, rivals=rivals, tiles=tiles, error=error, tolerance=tolerance, covariance=covariance
    )
