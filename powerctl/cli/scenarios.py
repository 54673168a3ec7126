"""`powerctl list` and `powerctl init`."""

from pathlib import Path
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.files import refuse_existing, write_text


def list_bundled(as_json: options.Json = False) -> None:
    """Show what is bundled."""
    from powerctl.models.core.platforms import BUNDLED, NVL72
    from powerctl.ride_through.code import bundled_codes, read_code
    from powerctl.scenario.bodies import bundled_bodies

    groups = {
        "scenarios": {
            name: bundled.description(path) for name, path in bundled.scenario_files().items()
        },
        "platforms": {
            name: f"{each.rack_kw:g} kW, {each.working_gpus} of {each.gpus} GPUs working, "
            f"{each.gpu_limit_w:,g} W each, "
            + ("an NVL72 rack" if name in NVL72 else "separate servers")
            for name, each in BUNDLED.items()
        },
        "limits": {name: body.headline for name, body in bundled_bodies().items()},
        "codes": {name: read_code(name).headline for name in bundled_codes()},
    }
    if as_json:
        output.print_json(groups)
        return
    for title, entries in groups.items():
        output.print_table(entries.items(), (title.capitalize(), ""))
        print()


def init(
    scenario: options.ScenarioName = bundled.DEFAULT,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Default: print it.")
    ] = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a commented scenario to edit."""
    from powerctl.scenario.template import template

    loaded = options.load_scenario(scenario, settings, limits)
    if out is not None:
        refuse_existing(out, force)
        write_text(out, template(loaded))
        output.tell(f"Wrote {out}. Edit it, then: powerctl run {out}")
    if as_json:
        output.print_json(loaded.model_dump(mode="json", exclude_none=True))
    elif out is None:
        print(template(loaded), end="")
