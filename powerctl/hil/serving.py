"""Serves a scenario on MQTT from start to end, and keeps what there is if it is cut short."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from powerctl.engine.beside_peers import local_controller
from powerctl.engine.playback import COMMANDS
from powerctl.engine.result import Result
from powerctl.engine.running import RunLife
from powerctl.errors import writing
from powerctl.files import partial_path, refuse_existing
from powerctl.hil import figures, pacing
from powerctl.hil.address import Broker
from powerctl.hil.exchange import Exchange
from powerctl.hil.outlet import status
from powerctl.scenario.hil import CAPS, Hil
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

PROGRESS_S = 0.1


def serve(
    scenario: Scenario,
    broker: Broker,
    out: Path,
    site_id: str = "site",
    *,
    overwrite: bool = False,
    on_progress: Callable[[Exchange], None] = lambda exchange: None,
) -> Result:
    """Raises as `powerctl.run` does. A lockstep time-out returns an interrupted run."""
    hil = (scenario.hil or Hil()).model_copy(update={"commands": None})
    scenario = scenario.model_copy(update={"hil": hil})
    inputs = InputFiles.read(scenario)
    controller = local_controller(scenario, hil, inputs)
    with RunLife(scenario, controller, out, overwrite, inputs) as life:
        refuse_existing(out / COMMANDS, overwrite)
        recording = partial_path(out / COMMANDS)
        life.callback(recording.unlink, missing_ok=True)
        with writing(recording), recording.open("wb") as record:
            exchange = Exchange(life.emulator, hil, broker, site_id, record)
            pace = pacing.run_lockstep if hil.mode == "lockstep" else pacing.run_realtime
            with _on_air(exchange), life.running():
                pace(exchange, _reporting(exchange, on_progress, life.stop.is_set))
        with writing(recording):
            commands = recording.replace(out / COMMANDS)
        return life.finish(_result(exchange, commands))


@contextmanager
def _on_air(exchange: Exchange) -> Iterator[None]:
    link = exchange.link
    link.open(will=("status", status(exchange.run, "offline")), try_v5=not link.broker.embedded)
    gc.freeze()  # a full collection over Numba's objects would make a tick 100 ms late
    with closing(link), closing(exchange.outlet):
        try:
            exchange.outlet.open()
            yield
            exchange.report_flood()
        finally:
            gc.unfreeze()


def _reporting(
    exchange: Exchange, on_progress: Callable[[Exchange], None], stopped: Callable[[], bool]
) -> pacing.GoOn:
    next_s = 0.0

    def go_on() -> bool:
        nonlocal next_s
        if time.perf_counter() >= next_s:
            next_s = time.perf_counter() + PROGRESS_S
            on_progress(exchange)
        return not stopped()

    return go_on


def _result(exchange: Exchange, commands: Path) -> Result:
    result, hil = exchange.emulator.result(), exchange.hil
    replayed = hil.model_copy(update={"commands": str(commands)})
    result.scenario = result.scenario.model_copy(update={"hil": replayed})
    result.summary["hil"] = found = exchange.tally.figures(hil, exchange.link.sessions - 1)
    result.summary["warnings"] += figures.warnings(found, hil)
    uncapped = hil.owner(CAPS) and result.scenario.controller.initial_cap_w is None
    if uncapped and not result.summary["holds"]:
        result.summary["warnings"].append(
            "The run opened uncapped, which may be why it does not hold. To open under a cap, set "
            "controller.initial_cap_w."
        )
    return result
