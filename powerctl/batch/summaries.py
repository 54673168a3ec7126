"""Runs of which a study needs only the summaries, in as many rounds as it likes."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from powerctl.batch.inputs import Fingerprints
from powerctl.batch.items import LookAhead, Task
from powerctl.batch.journal import Journal
from powerctl.batch.work import Outcome
from powerctl.batch.workers import Dispatcher, Tell, Workers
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
        self._ended: dict[Hashable, Outcome] = {}
        self._digests: dict[Hashable, str] = {}  # of the tasks that the journal is to get
        with ExitStack() as stack:
            self._workers = make_workers()
            stack.callback(self._workers.close)
            self._dispatcher = Dispatcher[Hashable](self._workers, self._tell)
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
        tasks = enumerate(Task(each, look_ahead=look_ahead) for each in scenarios)
        outcomes: dict[int, Outcome] = {}
        with _interruptible():
            for label in self._make(tasks):
                if isinstance(label, int):  # or else it is left from `outcome`
                    outcomes[label] = self._ended.pop(label)
                    on_each()
        return [outcomes[index] for index in range(len(outcomes))]

    def outcome(
        self, label: Hashable, task: Task, coming: Iterable[tuple[Hashable, Task]]
    ) -> Outcome:
        """Return one task's outcome. Meanwhile spare workers take those that may be `coming`.

        Their outcomes are kept until they are asked for, by their labels.
        """
        begun = self.has(label) or self._recalled(label, replace(task, inputs=self.inputs))
        if label not in self._ended:
            tasks = chain([] if begun else [(label, task)], coming if self.slots() > 1 else [])
            with _interruptible():
                next(each for each in self._make(tasks) if each == label)
        return self._ended.pop(label)

    def has(self, label: Hashable) -> bool:
        """Return whether that task has begun, and its outcome has yet to be taken."""
        return label in self._ended or self._dispatcher.has(label)

    def begin(self, tasks: Iterable[tuple[Hashable, Task]]) -> None:
        """Give tasks to other processes, if there are any, while this one does something else."""
        for label, task in islice(tasks, self.slots() - 1):
            if not self._recalled(label, task := replace(task, inputs=self.inputs)):
                self._dispatcher.start(label, task)

    def _make(self, tasks: Iterable[tuple[Hashable, Task]]) -> Iterator[Hashable]:
        """Yield each label as its outcome comes in, from the journal or from a worker."""
        recalled: deque[Hashable] = deque()

        def due() -> Iterator[tuple[Hashable, Task]]:
            for label, each in tasks:
                if self._recalled(label, task := replace(each, inputs=self.inputs)):
                    recalled.append(label)
                else:
                    yield label, task

        for label, _, outcome in self._dispatcher.round(due(), threading.Event()):
            digest, self._ended[label] = self._digests.pop(label, ""), outcome
            if self._journal and outcome.summary:
                self._journal.add(digest, outcome.summary)
            while recalled:
                yield recalled.popleft()
            yield label
        yield from recalled

    def _recalled(self, label: Hashable, task: Task) -> bool:
        """Take a task's outcome from the journal, if it is there."""
        if not self._journal:
            return False
        digest = f"{self._fingerprints.of(task)} {task.look_ahead}"
        digest += "" if task.screen_s is None else f" {task.screen_s}"
        if summary := self._journal.summaries.get(digest):
            self._ended[label] = Outcome(summary=summary)
        else:
            self._digests[label] = digest
        return bool(summary)


@contextmanager
def _interruptible() -> Iterator[None]:
    with deferred_interrupt() as asked_before:
        asked_before.set()  # nothing needs saving, so Ctrl-C and SIGTERM may raise at once
        yield
