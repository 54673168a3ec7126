"""`powerctl cooling`."""

from pathlib import Path
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.errors import writing
from powerctl.files import new_folder, refuse_existing, write_csv, write_text


def cooling(
    scenario: options.ScenarioName = bundled.DEFAULT,
    weather: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An EPW, TMY3 or CSV file, hour by hour.")
    ] = None,
    variants: Annotated[
        list[str] | None,
        typer.Option(
            "--variant",
            metavar="NAME[:KEY=VALUE,...]",
            help="as-built, aalc, facility, air, dry, adiabatic, tower, or your own. Repeatable.",
        ),
    ] = None,
    buildings: Annotated[
        list[str] | None,
        typer.Option("--building", metavar="NAME", help="Vary only this building. Repeatable."),
    ] = None,
    out: options.OutFolder = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Compare variants of a site's cooling: power, water and cost."""
    loaded = options.load_scenario(scenario, settings, limits)

    from powerctl.comparison import page, study, wording
    from powerctl.scenario.loading import load

    if weather:
        loaded = load(loaded, {"weather.file": str(weather)})
    folder = out or new_folder(f"{loaded.name}-cooling")
    report, hourly = folder / "report.html", folder / "hourly.csv"
    for path in (report, hourly):
        refuse_existing(path, force)
    output.announce_compiling()
    with output.progress_bar("Comparing", 1):
        found = study.compare(loaded, variants or (), buildings or ())
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if found.meter is None:
            hourly.unlink(missing_ok=True)  # it would not be this report's
        else:
            write_csv(hourly, found.meter.round(6))
    write_text(report, page.comparison_html(found))

    output.warn(found.warnings)
    written = f"Report: {report}" + ("" if found.meter is None else f"\nHourly meter: {hourly}")
    if as_json:
        output.print_json(found.figures)
        output.tell(written)
        return
    print(wording.headline(found), wording.scope(found), sep="\n", end="\n\n")
    output.print_table(*wording.totals(found))
    for design, variant in found.variants.items():
        print(f"\n{variant.label}, by outdoor temperature")
        output.print_table(*wording.by_dry_bulb(found, design))
    print(f"\n{written}")
