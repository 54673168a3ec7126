"""What all pages share: the live run, the saved ones, and what can be started."""

import shutil
import tempfile
import threading
from pathlib import Path

from powerctl import bundled
from powerctl.dashboard import uploads
from powerctl.dashboard.library import Library
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.messages import WordedError
from powerctl.dashboard.readings import nothing
from powerctl.dashboard.replaying import Reading, with_trace
from powerctl.dashboard.snapshot import Snapshot, Source, Verdict
from powerctl.dashboard.watching import WatchedRun, local_broker
from powerctl.errors import InputError
from powerctl.hil.address import Broker
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

LIVE, WATCHED = ":live", ":watched"  # keys of sources; a saved run's is its folder
OWN, UPLOADED = ":own", ":uploaded "  # among the bundled names
LEAD_IN_S = 60.0  # so that the first chart is not empty
MAX_UPLOADED = 8


class Room:
    """`first` is the source that a new page shows, and `broker` the one that the command named."""

    def __init__(
        self,
        scenario: Scenario,
        library: Library,
        first: str = LIVE,
        broker: Broker | None = None,
        site_id: str = "site",
    ) -> None:
        self.watched = WatchedRun(broker, site_id) if broker else None
        self.library, self.first, self.opening = library, first, scenario
        self.opens_on_batch = first in library.batches()
        self.site = scenario  # what a trace is laid on: the live run's, before any meter's log
        self._broker, self.site_id = broker, site_id
        self._live: LiveRun | None = None
        self._starting = threading.RLock()
        self._uploads = tempfile.TemporaryDirectory(prefix="powerctl-uploads-")
        self._uploaded: dict[str, Scenario] = {}
        self._is_bundled = scenario.name in bundled.scenario_files() and scenario == load(
            scenario.name
        )

    @property
    def live(self) -> LiveRun:
        """Started on first use: to look at a saved run must not run its controller's code."""
        if self._live is None:
            with self._starting:
                if self._live is None:
                    live = LiveRun(self.opening)
                    live.advance(min(LEAD_IN_S, self.opening.run.duration_s / 10))
                    self._live = live
        return self._live

    def close(self) -> None:
        for source in (self._live, self.watched):
            if source:
                source.close()
        self._uploads.cleanup()

    def source(self, key: str) -> Source:
        if key != WATCHED:
            return self.live if key == LIVE else self.library.run(key)
        if self.watched is None:
            raise InputError(
                "No plant is being watched. Name one under Runs, Hardware in the loop."
            )
        return self.watched

    def snapshot(self, key: str) -> Snapshot:
        """For a key that names no run, or one that cannot be read, an empty one that says so."""
        try:
            if key not in (LIVE, WATCHED) and self.library.is_batch(key):
                return self.library.batch_snapshot(key)
            return self.source(key).snapshot()
        except InputError as error:
            return nothing("No run", Verdict("bad", "No run to show", [str(error)]))

    def watch(self, url: str, site_id: str) -> None:
        """The plant that is watched already keeps its charts and its log."""
        broker = self._broker if self._broker and url == self._broker.url else local_broker(url)
        old = self.watched
        if not (old and (old.broker.url, old.site_id) == (broker.url, site_id)):
            self.watched = WatchedRun(broker, site_id)
            if old:
                old.close()

    def scenarios(self) -> dict[str, str]:
        """Labels by key."""
        own = {} if self._is_bundled else {OWN: f"{self.opening.name} (as opened)"}
        own |= {key: f"{each.name} (uploaded)" for key, each in self._uploaded.items()}
        return own | {name: name for name in bundled.scenario_files()}

    def pick(self, key: str) -> None:
        if key not in (OWN, *self.scenarios()):
            raise InputError(f"{key}: no such scenario. Choose one from the list.")
        self.start(self.opening if key == OWN else self._uploaded.get(key) or load(key))

    def start(self, scenario: Scenario, playing: bool = True, site: Scenario | None = None) -> None:
        """The old run goes on until the new one stands, and for good if that is refused."""
        with self._starting:
            old = self._live
            self._live = LiveRun(scenario, old.speed if old else 1.0, playing)
            self.site = site or scenario
            if old:
                old.close()

    def reset(self) -> None:
        self.start(self.live.opening, self.live.playing, self.site)

    def replay(self, trace: Path, how: Reading) -> list[str]:
        """Start again with a trace. Returns what the user should know of that."""
        replay = with_trace(self.site, trace, how)
        self.start(replay.scenario, site=self.site if replay.whole_load else None)
        return replay.notes

    def upload(self, names: list[str], contents: list[str], how: Reading) -> list[str]:
        """A scenario with its input files, or else the files of one trace."""
        files = uploads.receive(names, contents, Path(self._uploads.name))
        folder, notes = files[0].parent, []
        kind: type[InputError] = WordedError
        try:
            if scenario := uploads.scenario_among(files):
                self.start(scenario)
                self._uploaded.pop(UPLOADED + scenario.name, None)
                kept = [*self._uploaded.items(), (UPLOADED + scenario.name, scenario)]
                self._uploaded = dict(kept[-MAX_UPLOADED:])
            else:
                kind = InputError
                notes = self.replay(files[0] if len(files) == 1 else folder, how)
        except InputError as error:
            shutil.rmtree(folder.parent)
            words = str(error).replace(f"{folder}/", "").replace(str(folder), "The upload")
            raise kind(words) from None
        scenarios = self.live.opening, self.site, *self._uploaded.values()
        in_use = str([each.tables() for each in scenarios])
        for each in Path(self._uploads.name).iterdir():
            if each.name not in in_use:
                shutil.rmtree(each, ignore_errors=True)
        return notes
