"""What moves time on: the peers' answers, or the wall clock."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from powerctl.engine.running import MAX_STEPS_A_PIECE
from powerctl.hil.exchange import Exchange

REPEAT_S = 0.25
CATCH_UP_S = 0.02  # the plant follows the wall clock this closely, so no turn has much to compute
READ_LATE_S = 0.001

GoOn = Callable[[], bool]  # asked often; false ends the run where it stands


class WallClock(NamedTuple):
    """Every deadline counts from the one start, so that lateness never adds up."""

    start_s: float
    step_s: float

    def when_s(self, tick: int) -> float:
        return self.start_s + tick * self.step_s

    def tick_after(self, now_s: float) -> int:
        return math.ceil((now_s - self.start_s) / self.step_s)


def run_lockstep(exchange: Exchange, go_on: GoOn) -> None:
    emulator, plant, timeout_s = exchange.emulator, exchange.plant, exchange.hil.lockstep_timeout_s
    turn_tick = 0
    exchange.advance_to(0)
    while go_on() and not emulator.finished:
        if plant.tick == turn_tick:
            exchange.prepare_turn()
            exchange.begin_turn()
            if not _await_answers(exchange, timeout_s, go_on):
                exchange.tally.timed_out = exchange.awaited() if go_on() else []
                for name in exchange.tally.timed_out:
                    plant.note("lockstep_timeout", name, f"no answer in {timeout_s:g} s")
                return
            exchange.tally.count_turn()
            turn_tick = exchange.next_turn_tick
        exchange.advance_to(min(turn_tick, plant.tick + MAX_STEPS_A_PIECE))


def run_realtime(exchange: Exchange, go_on: GoOn) -> None:
    emulator, run = exchange.emulator, exchange.plant.spec.run
    exchange.advance_to(0)
    exchange.prepare_turn()
    exchange.begin_turn()
    if not _await_answers(exchange, exchange.hil.start_wait_s, go_on):
        exchange.repeat_turn()
    exchange.tally.count_turn()
    clock = WallClock(time.perf_counter(), run.step_s / exchange.hil.speed)
    while True:
        turn_tick = min(exchange.next_turn_tick, run.steps)
        due_s = clock.when_s(turn_tick)
        # Once the last step has begun nothing can change it, so the turn is made ready then.
        if not _follow(exchange, clock, turn_tick, due_s - clock.step_s, go_on):
            return
        if not emulator.finished:
            exchange.prepare_turn()
        if not _follow(exchange, clock, turn_tick, due_s, go_on) or emulator.finished:
            return
        exchange.begin_turn()
        exchange.tally.count_turn(time.perf_counter() - due_s)
        exchange.report_flood()


def _follow(
    exchange: Exchange, clock: WallClock, turn_tick: int, due_s: float, go_on: GoOn
) -> bool:
    """Keep the plant abreast of the wall clock up to `turn_tick`, and take what arrives."""
    plant = exchange.plant
    # A plant that runs late still reads its mail, but a flood must not hold up the turn.
    read_until_s = max(due_s, time.perf_counter()) + READ_LATE_S
    while go_on():
        mail = exchange.inbox.get(min(due_s - time.perf_counter(), CATCH_UP_S))
        now_s = time.perf_counter()
        tick = turn_tick if now_s >= due_s else clock.tick_after(now_s)
        if (tick := min(tick, turn_tick, plant.tick + MAX_STEPS_A_PIECE)) > plant.tick:
            exchange.advance_to(tick)
        if mail and not exchange.emulator.finished:
            exchange.handle(mail)
        if not exchange.emulator.finished:
            exchange.run_watchdogs(mail.arrived_s if mail else now_s)
        if now_s >= (read_until_s if mail else due_s) and plant.tick == turn_tick:
            return True
    return False


def _await_answers(exchange: Exchange, timeout_s: float, go_on: GoOn) -> bool:
    """Repeat the turn until every peer that is due has answered."""
    began_s = repeated_s = time.perf_counter()
    while exchange.awaited():
        now_s = time.perf_counter()
        if now_s - began_s >= timeout_s or not go_on():
            return False
        if now_s - repeated_s >= REPEAT_S:
            exchange.repeat_turn()
            exchange.report_flood()
            repeated_s = now_s
        if mail := exchange.inbox.get(min(repeated_s + REPEAT_S, began_s + timeout_s) - now_s):
            exchange.handle(mail)
    return True
