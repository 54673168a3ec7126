"""The scenario's `[fitted]` table: which keys come from a fit, and how sure each is."""

from typing import Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError, WrapValidator, model_validator

from powerctl.models.core.parameters import REQUIRED, Parameters, key
from powerctl.models.core.platforms import SpeedTable

MAX_FITTED = 2000
_NUMBER = TypeAdapter(float, config=Parameters.model_config)
_TABLE = TypeAdapter(SpeedTable, config=Parameters.model_config)


def _number_or_table(value: Any, _: Any) -> Any:
    """Give one message, where pydantic would give one for each member of the union."""
    try:
        return (_TABLE if isinstance(value, list) else _NUMBER).validate_python(value)
    except ValidationError:
        raise ValueError("use a number, or rising positive pairs that end at [1, 1].") from None


FittedValue = Annotated[float | list[list[float]], WrapValidator(_number_or_table)]


class Fitted(Parameters):
    """The uncertainty of a fitted key. NAME is that key, dotted and in quotes.

    `powerctl calibrate` writes these. Such a key is no longer an assumption.
    """

    low: FittedValue = key(REQUIRED)
    """The lowest value that the measurements allow: a number, or a whole speed table."""
    high: FittedValue = key(REQUIRED)
    """The highest."""
    value: FittedValue | None = key(None)
    """What the fit gave. The range is dropped once the key has another value."""
    source: str | None = key(None, max_length=1000)
    """The measurements that it was fitted to."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.low, list) != isinstance(self.high, list):
            raise ValueError("low and high are of different kinds. Give two numbers or two tables.")
        if isinstance(self.low, float) and isinstance(self.high, float) and self.low > self.high:
            raise ValueError("low is above high. Swap them.")
        return self
