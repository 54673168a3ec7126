"""The options with which `sensitivity` and `size --confidence` take the user's own ranges."""

from typing import Annotated, Any

import typer

from powerctl.errors import InputError

Vary = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=LOW,HIGH", help="Vary only this key, over this range. Repeatable."),
]
WithAssumed = Annotated[
    bool, typer.Option("--with-assumed", help="With --vary, vary the other assumptions too.")
]


def parse_ranges(arguments: list[str] | None) -> dict[str, list[Any] | None]:
    """A key without a range keeps its own."""
    from powerctl.batch.sweep import split_values
    from powerctl.scenario.overrides import parse_value

    ranges: dict[str, list[Any] | None] = {}
    for argument in arguments or ():
        key, equals, text = (part.strip() for part in argument.partition("="))
        if key in ranges:
            raise InputError(f"--vary {key}: the key is given twice. Give it one range.")
        ranges[key] = [parse_value(key, each) for each in split_values(text)] if equals else None
    return ranges
