"""The rules for a model. A curved one must keep them too, for the planar map beneath its bend."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from regkit.base.arrays import Matrix
from regkit.engine.model_space import ModelSpace
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import lattice, project
from regkit.geometry.parameters import Parameter, by_name
from regkit.geometry.terms import compose, compose_3d
from regkit.protocols import Model, is_curved, parameters_of
from regkit.testing import bends
from regkit.testing.check import Formed, Suite, Without, require
from regkit.testing.scenes import trial

SIDE = 65
POINTS = {ndim: lattice((SIDE,) * ndim, 4) - SIDE // 2 for ndim in (2, 3)}
COMPOSE: dict[int, Callable[..., Matrix]] = {2: compose, 3: compose_3d}
TERMS = {ndim: tuple(inspect.signature(function).parameters) for ndim, function in COMPOSE.items()}
NUDGE = 1e-7  # As small as the core's own, for its derivatives.
EXACT = 1e-6  # Pixels.
FITTED = 0.01  # Pixels. The core's least squares stops at about this.


def _rest(plugin: Model) -> dict[str, float]:
    return {name: parameter.rest for name, parameter in parameters_of(plugin).items()}


def _apart(first: Matrix, second: Matrix) -> float:
    points = POINTS[len(first) - 1]
    return float(np.abs(project(first, points) - project(second, points)).max())


def _rate(plugin: Model, name: str) -> float:
    """Pixels of motion for each unit of a parameter."""
    rest = _rest(plugin)
    return _apart(plugin.matrix({**rest, name: rest[name] + NUDGE}), plugin.matrix(rest)) / NUDGE


def _pose(plugin: Model, pixels: float, seed: int = 0) -> dict[str, float]:
    """Values that each move the image by up to `pixels`. Those that only a limit frees stay at rest."""
    random, values = np.random.default_rng(seed), _rest(plugin)
    for name, parameter in parameters_of(plugin).items():
        if parameter.free and (rate := _rate(plugin, name)) > 0:
            values[name] += float(random.choice([-1, 1]) * random.uniform(0.5, 1) * pixels / rate)
    return values


def _exercise(plugin: Any, call: Callable[..., Any], ndim: int, seed: int) -> None:
    matrix = call(plugin.matrix, {name: value + 1e-3 * (seed + 1) for name, value in _rest(plugin).items()})
    if hasattr(plugin, "values"):
        call(plugin.values, 2 * matrix)
    if is_curved(plugin) and (motions := plugin.bending().motions):
        call(motions, POINTS[ndim] / SIDE / (seed + 1))


SUITE = Suite(_exercise)


@SUITE.rule()
def parameters(plugin: Model, ndim: int) -> None:
    """Its parameters have distinct names, and each moves the image smoothly."""
    names = plugin.parameters
    named = isinstance(names, tuple) and all(isinstance(name, str) for name in names)
    remedy = "make it a tuple of distinct names, as a property or a class attribute"
    require(named and 0 < len(names) == len(set(names)), f"`parameters` is {names!r}", remedy)
    for name in names:
        seen = f"a small change of {name!r} does not move the image"
        require(
            _rate(plugin, name) > 1e-5, seen, "use it in `matrix`, unrounded and in float64, or remove it"
        )


@SUITE.rule(needs="declare")
def declarations(plugin: Any, ndim: int) -> None:
    """A parameter that is declared a shift, an angle or a scale does what one of that kind and axis does."""
    for name, parameter in plugin.declare().items():
        known = name in plugin.parameters and isinstance(parameter, Parameter)
        require(
            known, f"`declare` gives {name} = {parameter!r}", "give a `Parameter` for some of `parameters`"
        )
        meant, rest = Parameter(parameter.kind, parameter.axis), _rest(plugin)
        for term in (term for term in TERMS[ndim] if by_name(term) == meant and meant.kind != "other"):
            value = rest[name] + 0.01
            require(
                _apart(plugin.matrix({**rest, name: value}), COMPOSE[ndim](**{term: value})) < EXACT,
                f"{name!r} is declared as {parameter}, but does not do what {term!r} does",
                'declare it as "other", or use the same unit and sign',
            )


@SUITE.rule()
def identity(plugin: Model, ndim: int) -> None:
    """With its parameters at rest, the matrix is the identity: 3x3, or 4x4 for volumes."""
    matrix = plugin.matrix(_rest(plugin))
    square = isinstance(matrix, np.ndarray) and matrix.shape == (ndim + 1,) * 2 and matrix.dtype == np.float64
    seen = f"`matrix` does not return a {ndim + 1}x{ndim + 1} array of float64"
    require(square, seen, f"add the row {[0] * ndim + [1]} if it lacks it")
    remedy = 'a factor must be declared, or its name start with "scale"; any other must do nothing at 0'
    require(_apart(matrix, np.eye(ndim + 1)) < EXACT, f"at {_rest(plugin)} the image moves", remedy)


@SUITE.rule()
def conventions(plugin: Model, ndim: int) -> None:
    """A parameter that shares its name with one of `compose`'s means the same, as limits rely on that."""
    rest, pose = _rest(plugin), _pose(plugin, 5)
    for name in (name for name in rest if name in TERMS[ndim]):
        value = rest[name] + 0.01
        require(
            _apart(plugin.matrix({**rest, name: value}), COMPOSE[ndim](**{name: value})) < EXACT,
            f"{name!r} does not do what `regkit.plugin.{COMPOSE[ndim].__name__}({name}=...)` does",
            "rename it, or follow that: degrees clockwise, x along the columns, moving to reference",
        )
    outer = {name: pose[name] for name in TERMS[ndim] if name.startswith(("angle", "shift")) and name in pose}
    inner = plugin.matrix({**pose, **dict.fromkeys(outer, 0.0)})
    require(
        _apart(plugin.matrix(pose), COMPOSE[ndim](**outer) @ inner) < EXACT,
        "the turn and the shifts are not applied last, where the search by FFT puts them",
        "return `compose(angle=..., shift_x=..., shift_y=...) @ the_rest`",
    )


@SUITE.rule()
def round_trip(plugin: Model, ndim: int) -> None:
    """The core's least squares finds the parameters of a matrix that the model made."""
    space = ModelSpace(Without(plugin, "values"), Limits(), np.eye(ndim + 1), (1,) * ndim)
    for seed in range(3):
        matrix = plugin.matrix(_pose(plugin, 5, seed))
        error = _apart(space.matrix(space.nearest(matrix, POINTS[ndim])), matrix)
        seen = f"its own matrix was fitted {error:.2g} px off"
        require(error < FITTED, seen, "make the matrix a smooth function of each parameter, with no jumps")


@SUITE.rule(needs="values")
def values(plugin: Any, ndim: int) -> None:
    """`values` reads back the parameters of a matrix that the model made."""
    for seed in range(3):
        matrix = plugin.matrix(_pose(plugin, 10, seed))
        read = plugin.values(matrix.copy())
        missing = [name for name in plugin.parameters if name not in read]
        require(not missing, f"`values` leaves out {missing}", "return every parameter, or remove `values`")
        error = _apart(plugin.matrix({name: read[name] for name in plugin.parameters}), matrix)
        seen = f"`matrix(values(m))` is {error:.2g} px from m"
        require(error < EXACT, seen, "undo `matrix` exactly, or remove `values`")


@SUITE.rule()
def registers(plugin: Model, ndim: int) -> None:
    """With `ncc` and `gauss-newton`, it finds a small transform of its own."""
    remedy = "make the matrix a smooth function of each parameter, and give none the job of another"
    trial(plugin.matrix(_pose(plugin, 1.2)), remedy, model=Formed(plugin), optimizer="gauss-newton")


SUITE.rules.update(dict.fromkeys(bends.RULES, "bending"))
