"""The hooks. Classes are named as text, so that each is imported only when a pipeline asks for it."""

from pathlib import Path

from regkit.plugin import hookimpl

regkit_interface = 1


@hookimpl
def regkit_decompositions() -> dict[str, str]:
    return {"edge-strength": "regkit_example.edge_strength:EdgeStrength"}


@hookimpl
def regkit_measures() -> dict[str, str]:
    return {"charbonnier": "regkit_example.charbonnier:Charbonnier"}


@hookimpl
def regkit_optimizers() -> dict[str, str]:
    return {"hill-climb": "regkit_example.hill_climb:HillClimb"}


@hookimpl
def regkit_models() -> dict[str, str]:
    return {"zoom": "regkit_example.zoom:Zoom"}


@hookimpl
def regkit_presets() -> dict[str, Path]:
    return {"focus-stack": Path(__file__).with_name("focus-stack.toml")}
