"""The values that a gene may take. The defaults are UNIMAL's."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, PositiveFloat, model_validator

from paddock.config.validation import Settings

T = TypeVar("T")
Choices = Annotated[tuple[T, ...], Field(min_length=1, max_length=1000)]
Mutation = Literal[
    "grow_limb", "delete_limb", "limb_params", "density", "dof", "gear", "joint_angle"
]
AZIMUTHS_DEG, POLARS_DEG = range(0, 360, 45), (90, 135, 180)
_DENSITIES = (500.0, 600.0, 700.0, 800.0, 900.0, 1000.0)


class DesignSpace(Settings):
    founder_limbs: Choices[Annotated[int, Field(ge=1)]] = (2, 3, 4, 5, 6, 7, 8)
    """A founder grows until it has one of these counts. A pair can give one more."""
    most_limbs: int = Field(default=10, ge=2, le=20)
    lengths_m: Choices[Annotated[float, Field(ge=0.05, le=2)]] = (0.2, 0.3, 0.4)
    head_densities: Choices[PositiveFloat] = _DENSITIES
    limb_densities: Choices[PositiveFloat] = _DENSITIES
    axes: Choices[Literal["x", "y", "xy"]] = ("x", "y", "xy")
    gears: Choices[PositiveFloat] = (150.0, 200.0, 250.0, 300.0)
    ranges_deg: Choices[tuple[float, float]] = Field(
        validate_default=True,
        default=(
            *((-30, 0), (0, 30), (-30, 30), (-45, 45), (-45, 0), (0, 45), (-60, 0)),
            *((0, 60), (-60, 60), (-90, 0), (0, 90), (-60, 30), (-30, 60)),
        ),
    )

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if max(self.founder_limbs) > self.most_limbs:
            raise ValueError(
                f"founder_limbs has {max(self.founder_limbs)}, but most_limbs is "
                f"{self.most_limbs}. Lower the one or raise the other."
            )
        for low, high in self.ranges_deg:
            if not low <= 0 <= high or low == high:
                raise ValueError(f"ranges_deg has [{low}, {high}]. Each must rise, and hold 0.")
        return self
