"""What a row of an evaluation's table holds."""

import attrs


@attrs.frozen
class Summary:
    """One pipeline's attempts at one level of noise.

    Attributes:
        solved: How many came within the tolerance, trusted or not.
        inaccuracy: The median of those, or None if there are none.
        false_trust: How many were trusted, yet off by more than three tolerances.
        doubted: How many were solved, yet not trusted.
        refused: How many searches were not started.
        seconds: The median time of all.
    """

    pipeline: str
    noise: float
    trials: int
    solved: int
    inaccuracy: float | None
    false_trust: int
    doubted: int
    refused: int
    seconds: float
