"""Resampling an image through a transform."""

from regkit.warping.canvas import Canvas, CanvasName, canvas_for
from regkit.warping.resolution import at_resolution
from regkit.warping.sampling import Interpolation
from regkit.warping.tiles import Resampler
from regkit.warping.whole import warp

__all__ = ["Canvas", "CanvasName", "Interpolation", "Resampler", "at_resolution", "canvas_for", "warp"]
