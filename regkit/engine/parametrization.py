"""How a vector stands for a transform. An optimizer sees one only through a `Landscape`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.objective import ScoreDerivatives
from regkit.geometry.parameters import Parameter
from regkit.geometry.transform import Transform

Curvature: TypeAlias = Any
"""Minus a Hessian, in whatever form its parametrization solves. `curvature @ vector` applies it."""


class Parametrization(ABC):
    """A family of transforms near a start, with its own cost and its own solver.

    One unit of any entry moves the image by about one sample. `Landscape` explains the attributes.
    """

    start: Vector
    low: Vector
    high: Vector
    limited: Array
    units: Vector
    samples: float
    momentum = 0.0

    @property
    @abstractmethod
    def parameters(self) -> Mapping[str, Parameter]:
        """What each entry means, by name. It may be slow to list."""

    @abstractmethod
    def transform(self, x: Vector) -> Transform:
        """The transform at `x`, which is first brought within the bounds."""

    @abstractmethod
    def matrix(self, x: Vector) -> Matrix:
        """Its linear part."""

    def penalty(self, transform: Transform) -> float:
        """What one of its transforms costs, in the measure's units. It is infinite for one that folds."""
        return 0.0

    @abstractmethod
    def equations(self, x: Vector, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Curvature]:
        """The gradient and curvature of the score, less the penalty."""

    @abstractmethod
    def step(self, x: Vector, gradient: Vector, curvature: Curvature, damping: float, boost: float) -> Vector:
        """Solve those equations within the bounds."""

    @abstractmethod
    def length(self, step: Vector) -> float:
        """How many samples a step moves the image by, root mean square."""

    def directions(self) -> Array:
        """For each entry, a row: the step that a search along it should take."""
        return np.eye(len(self.start))
