"""A claim: a statement about a sweep's runs, with the test that decides it."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    FiniteFloat,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from paddock.config.validation import Settings, require_no_switch_as_number

MOST_CLAIMS = 200
Sentences = Annotated[str, Field(min_length=1, max_length=1000)]
Figures = FiniteFloat | tuple[FiniteFloat, FiniteFloat] | None
_PUBLISHED: TypeAdapter[Figures] = TypeAdapter(Figures)


class Quantity(Settings):
    """One number of each seed's run."""

    arm: Any = None
    """Its name or its values, as for `sweep.baseline`. Unset: the only one."""
    task: Any = None
    """Its values. Unset: the only one."""
    metric: str | None = None
    """Unset: the sweep's."""


class Claim(Quantity):
    claim: Sentences
    published: Figures = None
    """The paper's figure, or the two of a difference. It is shown, and decides nothing."""
    minus: Quantity | None = None
    """What is subtracted. In the keys that it leaves out, it is like the claim."""
    above: float | None = None
    below: float | None = None
    differs: Sentences | None = None
    """From the paper's set-up, besides what `sweep.differs` says."""
    not_run: Sentences | None = None
    """Why this sweep cannot test it. It is then listed as undecided."""

    @field_validator("published", mode="before")
    @classmethod
    def _is_one_or_two_numbers(cls, given: Any) -> Any:
        """Pydantic would give an error for each member of the union."""
        require_no_switch_as_number(float, given)
        try:
            return _PUBLISHED.validate_python(given)
        except ValidationError:
            raise ValueError(f"give a number, or two as in [62, 45], and not {given!r}.") from None

    @model_validator(mode="after")
    def _has_a_test(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("it has no test. Give `above`, `below` or both, as in `above: 0`.")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(f"nothing is above {self.above:g} and below {self.below:g}.")
        if isinstance(self.published, tuple) and not self.minus:
            raise ValueError("two published figures are a difference. Add `minus`, or give one.")
        return self

    @property
    def quantities(self) -> list[Quantity]:
        """Its own, and any that is subtracted."""
        own = Quantity(arm=self.arm, task=self.task, metric=self.metric)
        if not self.minus:
            return [own]
        return [own, own.model_copy(update=self.minus.model_dump(exclude_none=True))]
