"""The plant's signal types as JSON. All is derived from their type hints, so no field is listed."""

import dataclasses
import operator
import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache, partial, reduce
from typing import Annotated, Any, Literal

import numpy as np
import pydantic_core
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, create_model

from powerctl.models.core.parameters import suggest
from powerctl.models.core.signals import KEEP, Command, Keep

STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
_ELEMENTS = {"f": float, "i": int, "u": int, "b": bool}
_PLAIN = {float, int, str, bool, type(None)}


def encode(message: Mapping[str, Any]) -> bytes:
    """Floats take the fewest digits that read back exactly."""
    return pydantic_core.to_json(plain(message), inf_nan_mode="strings")


def plain(value: Any) -> Any:
    """Dictionaries, lists and numbers. A field left at KEEP is left out."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "_fields"):
        items: Any = zip(value._fields, value, strict=True)
    elif hasattr(value, "items"):
        items = value.items()
    elif dataclasses.is_dataclass(value):
        items = vars(value).items()
    elif isinstance(value, list | tuple):
        return [each if type(each) in _PLAIN else plain(each) for each in value]
    else:
        return value
    return {
        name: each if type(each) in _PLAIN else plain(each)  # most are, and a call is slow
        for name, each in items
        if each is not KEEP
    }


def explain(error: ValidationError) -> tuple[Literal["non_finite", "malformed"], str]:
    """Return the kind of fault in a message, and its cause in words."""
    found = min(error.errors(), key=lambda each: each["type"] != "finite_number")
    field = str(found["loc"][0])[:60] if found["loc"] else "the message"
    if found["type"] == "finite_number":
        return "non_finite", f"{field} must hold only finite numbers."
    if found["type"] == "extra_forbidden":
        return "malformed", f"no field is named '{field}'. {suggest(field, vars(Command()))}"
    return "malformed", f"{field}: {found['msg']:.200}."


def wire_fields(signal: type) -> dict[str, Any]:
    """The fields of a dataclass or named tuple, as `create_model` takes them."""
    defaults = list(getattr(signal, "_field_defaults", ()))
    if dataclasses.is_dataclass(signal):
        defaults = [
            field.name
            for field in dataclasses.fields(signal)
            if not field.default is field.default_factory is dataclasses.MISSING
        ]
    return {
        name: (_wire_type(hint), None if name in defaults else ...)  # `build` skips what is unset
        for name, hint in typing.get_type_hints(signal).items()
    }


def build(signal: type, message: BaseModel, **given: Any) -> Any:
    """The signal whose fields a message holds."""
    names = message.model_fields_set.intersection(signal.__annotations__)
    return signal(**{name: getattr(message, name) for name in names} | given)


@cache
def _wire_type(hint: Any) -> Any:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if hasattr(origin or hint, "__value__"):  # NumPy declares NDArray with `type`
        value = (origin or hint).__value__
        return _wire_type(value[parts] if parts else value)
    if origin is np.ndarray:
        dtype = np.dtype(typing.get_args(parts[1])[0])
        items = types.GenericAlias(list, _ELEMENTS[dtype.kind])
        return Annotated[items, AfterValidator(partial(_array, dtype=dtype))]
    if origin is Sequence and parts == (float,):
        return _wire_type(np.typing.NDArray[np.float64])  # the plant checks an array at once
    if origin in (typing.Union, types.UnionType):
        return reduce(operator.or_, [_wire_type(part) for part in parts if part is not Keep])
    if origin is list:
        return types.GenericAlias(list, _wire_type(parts[0]))
    if origin in (dict, Mapping):
        return types.GenericAlias(dict, (str, _wire_type(parts[1])))
    if dataclasses.is_dataclass(hint) or hasattr(hint, "_fields"):
        model = create_model(hint.__name__, **wire_fields(hint))
        return Annotated[model, AfterValidator(lambda message: build(hint, message))]
    return hint


def _array(values: list, dtype: np.dtype) -> np.ndarray:
    array = np.array(values, dtype)
    array.flags.writeable = False
    return array
