"""What all pages share: the live run, the saved ones, and what can be started."""

import shutil
import tempfile
import threading
from pathlib import Path

from powerctl import bundled, traces
from powerctl.dashboard import uploads
from powerctl.dashboard.library import Library
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.snapshot import Source
from powerctl.dashboard.watching import WatchedRun, local_broker
from powerctl.errors import InputError
from powerctl.hil.address import Broker
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

LIVE, WATCHED = ":live", ":watched"  # keys of sources; a saved run's is its folder
OWN = ":own"  # the command's scenario, among the bundled names
LEAD_IN_S = 60.0  # so that the first chart is not empty


def sample_traces() -> dict[str, Path]:
    folder = Path(traces.__file__).with_name("samples")
    return {path.name: path for path in sorted(folder.glob("generated-*"))}


def _trace_keys(job: str, trace: Path, scope: str | None) -> dict[str, object]:
    return {f"jobs.{job}.trace": trace, f"jobs.{job}.trace_scope": scope}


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
        self.broker, self.site_id = broker, site_id
        self._watched = WatchedRun(broker, site_id) if broker else None
        self.library, self.first, self.opening = library, first, scenario
        self._live: LiveRun | None = None
        self._starting = threading.RLock()
        self._uploads = tempfile.TemporaryDirectory(prefix="powerctl-uploads-")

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
        for source in (self._live, self._watched):
            if source:
                source.close()
        self._uploads.cleanup()

    def source(self, key: str) -> Source:
        if key == WATCHED and self._watched:
            return self._watched
        return self.live if key == LIVE else self.library.run(key)

    def watch(self, url: str, site_id: str) -> None:
        try:
            broker = self.broker if self.broker and url == self.broker.url else local_broker(url)
            old, self._watched = self._watched, WatchedRun(broker, site_id)
        except InputError as error:  # the page has fields, not flags
            words = str(error).replace("--broker:", "Broker:").replace("--site-id", "Site id")
            raise InputError(words) from None
        if old:
            old.close()

    def scenarios(self) -> dict[str, str]:
        """Labels by key."""
        names = {name: name for name in bundled.scenario_files()}
        if self.opening.name in names and self.opening == load(self.opening.name):
            return names
        return {OWN: f"{self.opening.name} (as opened)"} | names

    def pick(self, key: str) -> None:
        if key != OWN and key not in bundled.scenario_files():
            raise InputError(f"{key}: not a bundled scenario. Choose one from the list.")
        self.start(self.opening if key == OWN else load(key))

    def start(self, scenario: Scenario, playing: bool = True) -> None:
        """The old run goes on until the new one stands, and for good if that is refused."""
        with self._starting:
            old = self._live
            self._live = LiveRun(scenario, old.speed if old else 1.0, playing)
            if old:
                old.close()

    def reset(self) -> None:
        self.start(self.live.opening, self.live.playing)

    def replay(self, trace: Path, job: str | None, scope: str | None = None) -> None:
        """Start again, with a trace as the shape of one job; by default the first."""
        opening = self.live.opening
        name: str = job if job and job in opening.jobs else next(iter(opening.jobs))
        tables = opening.tables()["jobs"][name]
        of_old_trace = {f"jobs.{name}.{key}": None for key in tables if key.startswith("trace_")}
        try:
            self.start(load(opening, of_old_trace | _trace_keys(name, trace, scope)))
        except InputError as error:
            if ".trace_scope: a site trace" not in str(error):
                raise
            # It is the whole load, and so cannot be one job among several.
            self.start(load("single-job", _trace_keys("pretrain", trace, scope)))

    def upload(
        self, names: list[str], contents: list[str], job: str | None, scope: str | None = None
    ) -> None:
        """A scenario with its input files, or else the files of one trace."""
        files = uploads.receive(names, contents, Path(self._uploads.name))
        folder = files[0].parent
        scenarios = [each for each in files if each.suffix.lower() == ".toml"]
        try:
            if len(scenarios) > 1:
                raise InputError("That is more than one scenario. Upload one at a time.")
            if scenarios:
                self.start(uploads.uploaded_scenario(scenarios[0], files))
            else:
                self.replay(files[0] if len(files) == 1 else folder, job, scope)
        except InputError as error:
            shutil.rmtree(folder.parent)
            raise InputError(str(error).replace(f"{folder}/", "")) from None
        in_use = str(self.live.opening.tables())
        for each in Path(self._uploads.name).iterdir():
            if each.name not in in_use:
                shutil.rmtree(each, ignore_errors=True)
