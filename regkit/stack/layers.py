"""Frames as two layers: a scene that shifts, and a pattern that stays with the camera.

Each wave of a frame is the scene's, turned by the frame's shift, plus the pattern's, plus noise. All three
are taken as Gaussian, with powers that vary smoothly from wave to wave. So what motion cannot tell apart is
shared between the layers by their powers, which draws the shifts neither towards rest nor away from it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Grey, Points
from regkit.kernels import kernels_for

_ALIKE = 2.0  # waves over which a power is averaged
_MISFIT = 0.005  # of all the changes' energy, which counts as noise: more frames do not average a misfit away
_LEAKED = 0.1  # of their mean power, which does too: the faintest waves hold only what leaks from others
_LEAST = 0.002  # of the mean's power, that either layer is given
_DAMPING = 1e-4
_REGION = 2.0  # samples over which the mean is held against the changes
_UNEXPLAINED = 30.0  # times its usual ratio to them


class Sums(NamedTuple):
    """What the layers are found from: sums over the frames, for each wave.

    Attributes:
        mean: The frames, as they lie.
        aligned: Their changes from that, each moved by its shift and weighted by the scene's strength.
        energy: That of the changes.
        blur: What the mean holds of the scene, as a factor.
        frames: The number of frames.
        scene, pattern: The squares of each layer's strength.
    """

    mean: Array
    aligned: Array
    energy: Array
    blur: Array
    frames: int
    scene: float
    pattern: float


class Layers:
    """The likeliest layers, for known shifts. Each attribute has a value for each wave.

    Attributes:
        scene, pattern: Their spectra.
        noise: The power of what neither explains, in one frame.
        explained: The most energy of the changes that any scene with these shifts could explain.
    """

    def __init__(self, sums: Sums) -> None:
        self.sums, kept = sums, power(sums.blur)
        self._shown = np.maximum(sums.scene - sums.pattern * kept, np.float32(1e-5 * sums.frames))
        self.explained = power(sums.aligned) / self._shown
        energy, explained, mean = map(smoothed, (sums.energy, self.explained, power(sums.mean)))
        noise = np.maximum(energy - explained, 0) / max(sums.frames - 2, 1) + _MISFIT * energy
        self.noise = noise = noise + (_LEAKED * energy.mean() / sums.frames + 1e-9 * mean.mean() + 1e-20)
        # The scene's power is what the changes show, as far as the mean has room for it.
        floor, kept_about = _LEAST * mean + noise / (10 * sums.frames), smoothed(kept) + 1e-6
        self._moving = np.maximum(
            np.minimum((explained - noise) / smoothed(self._shown), mean / kept_about), floor
        )
        self._fixed = np.maximum(mean - self._moving * kept_about, floor + noise / sums.pattern)
        self._precision = 1 / self._moving + self._shown / noise + kept / self._fixed
        self.scene = (sums.aligned / noise + sums.blur.conj() * sums.mean / self._fixed) / self._precision
        self.pattern = sums.mean - sums.blur * self.scene

    @cached_property
    def cost(self) -> float:
        """Minus the logarithm of the likelihood."""
        sums, own = self.sums, power(self.scene)
        left = sums.energy - 2 * (self.scene.conj() * sums.aligned).real + self._shown * own
        squares = left / self.noise + power(self.pattern) / self._fixed + own / self._moving
        logs = (sums.frames - 1) * np.log(self.noise) + np.log(self._fixed * self._precision * self._moving)
        return float((squares + logs).sum(dtype=float))

    @property
    def share(self) -> Array:
        """The scene's, of the two layers' power."""
        return np.asarray(self._moving / (self._moving + self._fixed))

    def step(self, changes: Array, turns: Array, strengths: Array, waves: Array) -> Points:
        """A Gauss-Newton step in all the shifts, with the layers following them.

        `turns` are the frames' factors in `Sums.aligned`, and `strengths` both layers' in each frame.
        """
        sums, scene, noise, precision = self.sums, self.scene, self.noise, self._precision
        (count, ndim), flat = (len(changes), len(waves)), waves.reshape(len(waves), -1)
        own, fixed = strengths.reshape(2, count, *[1] * ndim)
        held, shared = np.maximum(1 / noise - 1 / (self._fixed * sums.pattern), 0), turns * fixed
        common = sums.blur * (power(scene) / noise + held / precision)
        common += scene.conj() * self.pattern / (self._fixed * sums.pattern)
        slopes = (turns * changes * (scene.conj() / noise) + shared * common).imag.reshape(count, -1) @ flat.T
        # Each frame's own curvature, less what either layer takes up by following it.
        alone = np.kron(np.diag(own.ravel() ** 2), flat * (power(scene) / noise).ravel() @ flat.T)
        curvature = alone + (_DAMPING * alone.diagonal().mean() + 1e-20) * np.eye(len(alone))
        for following in (
            shared * (np.abs(scene) * np.sqrt(held / sums.pattern)),
            (own * own / noise - shared * (held * sums.blur)) * (np.abs(scene) / np.sqrt(precision)),
        ):
            rows = (following.reshape(count, 1, -1) * flat).reshape(count * ndim, -1).view(np.float32)
            curvature -= rows @ rows.T
        return np.asarray(np.linalg.solve(curvature, slopes.ravel()).reshape(count, ndim))


def taming(mean: Grey, variance: Grey, sample: float = 1.0) -> Grey:
    """Factors that bring a mean's detail down wherever the frames vary too little for it to be the scene's.

    An overlay or a field stop would otherwise have its power counted all over the frame.
    """
    kernels = kernels_for(mean.ndim)
    own, varying = (kernels.blur(each, _REGION * sample) for each in (mean * mean, variance))
    own, varying = own + 1e-6 * own.mean() + 1e-20, varying + 1e-20
    weights = np.minimum(varying, varying.mean())
    usual = np.exp(np.vdot(weights, np.log(own / varying)) / weights.sum())
    return np.asarray(np.minimum(_UNEXPLAINED * usual * varying / own, 1))


def power(spectrum: Array) -> Array:
    """Each wave's."""
    return np.asarray(spectrum.real**2 + spectrum.imag**2)


def smoothed(values: Array) -> Array:
    """A power's mean over the waves about each."""
    return kernels_for(values.ndim).blur(values, _ALIKE)
