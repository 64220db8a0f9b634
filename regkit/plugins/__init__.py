"""The built-in plugins. They come in through the same hooks as any other, and load when first named."""

from pathlib import Path

from regkit.plugin import hookimpl

regkit_interface = 2

DECOMPOSITIONS = {
    "band-pass": "BandPass",
    "curvelet": "Curvelet",
    "dtcwt": "Dtcwt",
    "dwt": "Dwt",
    "intensity": "Intensity",
    "matched-blur": "MatchedBlur",
    "matched-tones": "MatchedTones",
    "orientation": "Orientation",
}
MEASURES = {
    "conditional-entropy": "ConditionalEntropy",
    "hidden-state": "HiddenState",
    "high-pass-ncc": "HighPassNcc",
    "joint-entropy": "JointEntropy",
    "least-squares": "LeastSquares",
    "mi": "MutualInformation",
    "ncc": "Ncc",
}
OPTIMIZERS = {
    "annealing": "Annealing",
    "correlation": "Correlation",
    "gauss-newton": "GaussNewton",
    "overlap-search": "OverlapSearch",
    "tiles": "Tiles",
    "grid": "Grid",
}
MODELS = {
    "translation": "Translation",
    "rigid": "Rigid",
    "similarity": "Similarity",
    "affine": "Affine",
    "homography": "Homography",
    "radial": "Radial",
    "polynomial": "Polynomial",
    "bspline": "BSpline",
    "deformable": "Deformable",
}
EVIDENCE = {
    "edges": "Edges",
    "detail": "Detail",
    "fixed-pattern": "FixedPattern",
    "differences": "Differences",
    "motion": "Motion",
    "seam": "Seam",
}


def _in_folder(folder: str, classes: dict[str, str]) -> dict[str, str]:
    """Each class is in the file that bears its registered name."""
    return {name: f"{__name__}.{folder}.{name.replace('-', '_')}:{cls}" for name, cls in classes.items()}


@hookimpl
def regkit_decompositions() -> dict[str, str]:
    return _in_folder("decompositions", DECOMPOSITIONS)


@hookimpl
def regkit_measures() -> dict[str, str]:
    return _in_folder("measures", MEASURES)


@hookimpl
def regkit_optimizers() -> dict[str, str]:
    return _in_folder("optimizers", OPTIMIZERS)


@hookimpl
def regkit_models() -> dict[str, str]:
    return _in_folder("models", MODELS)


@hookimpl
def regkit_evidence() -> dict[str, str]:
    return _in_folder("evidence", EVIDENCE)


@hookimpl
def regkit_presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
