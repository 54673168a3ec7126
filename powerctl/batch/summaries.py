"""Runs of which a study needs only the summaries, in as many rounds as it likes."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from powerctl.batch.inputs import Fingerprints
from powerctl.batch.items import LookAhead, Task
from powerctl.batch.journal import Journal
from powerctl.batch.work import Outcome
from powerctl.batch.workers import Tell, Workers, dispatch
from powerctl.engine.stopping import deferred_interrupt
from powerctl.errors import InputError
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario


class Summaries(ExitStack):
    """Every run gets the same input files. With `out`, no finished run is made again."""

    def __init__(
        self,
        inputs: InputFiles,
        make_workers: Callable[[], Workers],
        out: Path | None = None,
        overwrite: bool = False,
        tell: Tell | None = None,
    ) -> None:
        super().__init__()
        self.inputs, self._tell = inputs, tell or (lambda message: None)
        self._fingerprints = Fingerprints()
        with ExitStack() as stack:
            self._workers = make_workers()
            stack.callback(self._workers.close)
            self._journal = None if out is None else Journal(out, overwrite)
            if journal := self._journal:
                stack.push(lambda _, error, __: journal.close(isinstance(error, InputError)))
            self.push(stack.pop_all())
        if self._journal and (kept := len(self._journal.summaries)):
            self._tell(
                f"Resuming: {kept:,} earlier runs are kept, and used where they still apply."
            )

    def slots(self) -> int:
        """Return how many runs can be made at once."""
        return max(self._workers.slots(), 1)

    def of(
        self,
        scenarios: Iterable[Scenario],
        look_ahead: LookAhead,
        on_each: Callable[[], None] = lambda: None,
    ) -> list[Outcome]:
        """Return an outcome for each scenario, in their order. Ctrl-C raises KeyboardInterrupt."""
        return self.of_tasks((Task(each, look_ahead=look_ahead) for each in scenarios), on_each)

    def of_tasks(
        self, tasks: Iterable[Task], on_each: Callable[[], None] = lambda: None
    ) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}

        def due() -> Iterator[tuple[tuple[int, str], Task]]:
            for index, each in enumerate(tasks):
                task, digest = replace(each, inputs=self.inputs), ""
                if self._journal:
                    digest = f"{self._fingerprints.of(task)} {task.look_ahead}"
                    digest += "" if task.screen_s is None else f" {task.screen_s}"
                    if summary := self._journal.summaries.get(digest):
                        outcomes[index] = Outcome(summary=summary)
                        on_each()
                        continue
                yield (index, digest), task

        with deferred_interrupt() as asked_before:
            asked_before.set()  # nothing needs saving, so Ctrl-C and SIGTERM may raise at once
            ended = dispatch(self._workers, due(), threading.Event(), self._tell)
            for (index, digest), _, outcome in ended:
                if self._journal and outcome.summary:
                    self._journal.add(digest, outcome.summary)
                outcomes[index] = outcome
                on_each()
        return [outcomes[index] for index in range(len(outcomes))]
