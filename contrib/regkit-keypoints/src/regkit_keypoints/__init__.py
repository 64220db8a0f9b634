"""SIFT matches with robust fitting, as a starting stage."""

from pathlib import Path

from regkit.plugin import hookimpl

regkit_interface = 1


@hookimpl
def regkit_optimizers() -> dict[str, str]:
    return {"sift": "regkit_keypoints.sift:Sift"}


@hookimpl
def regkit_presets() -> dict[str, Path]:
    return {"keypoints": Path(__file__).with_name("keypoints.toml")}
