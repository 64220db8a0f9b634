"""CurveLab's curvelet transform, through curvelops."""

from regkit.plugin import hookimpl

regkit_interface = 1


@hookimpl
def regkit_decompositions() -> dict[str, str]:
    return {"curvelab": "regkit_curvelops.curvelab:CurveLab"}
