"""`powerctl ride-through`."""

from pathlib import Path
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.cli.endings import blaming_controller
from powerctl.errors import writing
from powerctl.files import new_folder, refuse_existing, to_json, write_text

FILES = ("report.html", "ride-through.json", "perc1.toml", "code.toml")


def ride_through(
    scenario: options.ScenarioName = bundled.DEFAULT,
    code: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="A grid code that `list` names, or a file.")
    ] = "ercot-nogrr-282",
    out: options.OutFolder = None,
    settings: options.Settings = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run the dips of a grid code, and fit PERC1 to the site. Exit 1 unless all pass."""
    loaded = options.load_scenario(scenario, settings)
    folder: Path = out or new_folder(f"{loaded.name}-ride-through")
    report, figures, perc1, code_copy = (folder / name for name in FILES)

    from powerctl.ride_through import page, study, wording
    from powerctl.ride_through.code import code_file, read_code

    rule, text = read_code(code), code_file(code).read_bytes()
    is_own_copy = code_file(code).resolve() == code_copy.resolve()
    for path in (report, figures, perc1, *[code_copy] * (not is_own_copy)):
        refuse_existing(path, force)
    output.announce_compiling()
    with blaming_controller(), output.progress_bar("Running the dips", 1) as progress:
        done = study.ride_through(loaded, rule, progress)
    found = done.figures
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not is_own_copy:
            code_copy.write_bytes(text)
    write_text(report, page.report_html(done))
    write_text(figures, to_json(found) + "\n")
    write_text(perc1, wording.perc1_file(found["perc1"]))

    output.warn(found["warnings"])
    if as_json:
        output.print_json(found)
        output.tell(f"Report: {report}")
    else:
        output.print_headline(wording.headline(found), "green" if found["passes"] else "red")
        print()
        output.print_table(wording.rows(found), wording.HEAD)
        notes = *wording.findings(found), *wording.sources(rule), wording.fit_error(found["perc1"])
        print("", *notes, f"\nReport: {report}\nPERC1: {perc1}", sep="\n")
    raise typer.Exit(int(not found["passes"]))
