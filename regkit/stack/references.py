"""What each frame is compared with, and how the answers all come to lead to one frame."""

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

import attrs

from regkit.base.progress import track
from regkit.geometry.matrices import inverted
from regkit.result import Result
from regkit.stack import tracking
from regkit.stack.aligner import Aligner, Recipe, is_empty, is_matched
from regkit.stack.neighbours import chained
from regkit.stack.planes import Levels, still
from regkit.stack.rebasing import Rebasing
from regkit.stack.survey import Survey, evenly, readable
from regkit.stack.template import SAMPLED, Template

Reference: TypeAlias = Literal["auto", "first", "previous", "template"] | int

_PROBED = 5  # frames; a template of sections matches some of them
_FEW = 4  # frames; so few cannot show a gradual change


def align(
    recipe: Recipe, stepwise: Recipe, seen: Survey, reference: Reference, count: int
) -> tuple[int, list[Result]]:
    """The frame that all transforms lead to, and each frame's result. `stepwise` is for neighbours."""
    if reference == "previous":
        return chained(stepwise, count)
    may_change = reference == "auto" and count > _FEW
    if reference == "template" or (reference == "auto" and seen.is_noisy and count > 2):
        template = _template(recipe, seen, count)
        if may_change:
            checked = template.checked if seen.are_alike else _probed(template, count)
            if _changes(stepwise, template.aligner_for, checked, count):
                return chained(stepwise, count, links=1) if seen.are_alike else chained(stepwise, count)
        return _on_a_template(template.refined(list(seen.poses) or evenly(count, SAMPLED)), count)
    if isinstance(reference, str):
        anchor = 0 if 0 in seen.poses else tracking.first_good(recipe, count)
    else:
        anchor = reference % count
    aligner = Aligner(recipe, recipe.read(anchor))
    grid = aligner.reference.frame
    if may_change and seen.frame and not seen.are_alike:
        ends = readable(recipe.read, [count // 2, count - 1])
        checked = {index: aligner.surely(frame, still(grid)) for index, frame in ends}
        if _changes(stepwise, lambda _: aligner, checked, count):
            return chained(stepwise, count)
    results = {anchor: attrs.evolve(aligner.quickly(aligner.reference, still(grid)), transform=still(grid))}
    for indices in range(anchor + 1, count), range(anchor - 1, -1, -1):
        found = tracking.follow(lambda _: aligner, indices, recipe, grid)
        results |= zip(track("frames", indices), found, strict=True)
    return anchor, [results[index] for index in range(count)]


def _probed(template: Template, count: int) -> dict[int, Result]:
    frames = readable(template.recipe.read, evenly(count, _PROBED))
    return {at: template.aligner_for(at).quickly(frame, still(frame.frame)) for at, frame in frames}


def _changes(
    recipe: Recipe, aligner_for: Callable[[int], Aligner], checked: Mapping[int, Result], count: int
) -> bool:
    """Whether a frame that misses the reference does match its neighbour, as the scene has changed."""
    lost = (index for index in sorted(checked, reverse=True) if not is_matched(checked[index]))
    index, frame = next(
        ((at, each) for at, each in readable(recipe.read, lost) if not is_empty(each)), (0, None)
    )
    beside = [each for _, each in readable(recipe.read, [index + (1 if index < count / 2 else -1)])]
    if frame is None or not beside or not Aligner(recipe, *beside).surely(frame, still(frame.frame)).ok:
        return False
    # Each step would hide the misfit of a model that is only too stiff, while it added up.
    looser = attrs.evolve(recipe, options=attrs.evolve(recipe.options, model="affine"))
    aligner = Aligner(looser, aligner_for(index).reference)
    return not aligner.quickly(frame, still(frame.frame)).ok


def _template(recipe: Recipe, seen: Survey, count: int) -> Template:
    if seen.poses and seen.frame and seen.levels:
        return Template(recipe, seen.poses, seen.frame, seen.levels)
    frame = recipe.read(first := tracking.first_good(recipe, count))  # it is to grow from this one
    return Template(recipe, {first: still(frame.frame)}, frame.frame, Levels.of(frame))


def _on_a_template(template: Template, count: int) -> tuple[int, list[Result]]:
    found = tracking.follow(
        template.aligner_for, range(count), template.recipe, template.grid, template.checked
    )
    results = [result for _, result in zip(track("frames", range(count)), found, strict=True)]
    anchor = max(range(count), key=lambda index: (results[index].ok, is_matched(results[index])))
    own = results[anchor]
    grid, offsets = own.transform.moving or template.grid, template.offsets(results)
    back = inverted(offsets[anchor])
    rebase = Rebasing(own.transform, own.error if is_matched(own) else 0, own.verdict.tolerance)
    results = [rebase(result, back @ offset) for result, offset in zip(results, offsets, strict=True)]
    results[anchor] = attrs.evolve(own, transform=still(grid))
    return anchor, results
