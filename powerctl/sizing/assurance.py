"""What `--confidence` asks for, and how many of the samples may then fail."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from scipy import stats

from powerctl.errors import InputError
from powerctl.scenario.model import Scenario
from powerctl.uncertainty.choosing import Ranges, choose, stated_keys
from powerctl.uncertainty.sampling import check_count
from powerctl.uncertainty.wording import percent

RISK = 0.1  # that the samples flatter the answer, so that it holds in less than the share asked
LEAST_SAMPLES, SAMPLES_IN_THE_TAIL = 100, 10
MOST_SHARE = 0.999


@dataclass(frozen=True)
class Confidence:
    share: float
    samples: int
    stated: set[str]  # keys that the user wrote, which are not sampled
    vary: Ranges
    with_assumed: bool

    @classmethod
    def asked(
        cls,
        scenario: Scenario,
        share: float | None,
        samples: int | None,
        vary: Ranges | None,
        with_assumed: bool,
    ) -> Self | None:
        if share is None:
            if samples is not None or vary or with_assumed:
                fix = "Add --confidence 0.9, or leave them out."
                raise InputError(f"--samples, --vary and --with-assumed need --confidence. {fix}")
            return None
        if not (isinstance(share, int | float) and 0 < share <= MOST_SHARE):
            fix = f"Give a share above 0 and up to {MOST_SHARE}, such as 0.9."
            raise InputError(f"--confidence is {share!r}. {fix}")
        if samples is None:
            samples = max(LEAST_SAMPLES, round(SAMPLES_IN_THE_TAIL / (1 - share)))
        check_count(samples)
        if ranges := {key: ends for key, ends in (vary or {}).items() if ends is not None}:
            choose([scenario], (), ranges)  # so that a slip is told before any run
        return cls(float(share), samples, stated_keys(scenario), vary or {}, with_assumed)

    def refuse_varying(self, *sized: str) -> None:
        if key := next((each for each in sized if each in self.vary), None):
            raise InputError(f"--vary {key}: the search sets this key. Leave it out of --vary.")

    def allowed(self, sizes: int) -> int:
        """Return how many samples may fail at an answer that is made of this many sizes."""
        failures = 0
        while self._risk(failures + 1, sizes) <= RISK:
            failures += 1
        return failures

    def warnings(self, sizes: int) -> Iterator[str]:
        if self._risk(0, sizes) > RISK:
            assured = stats.beta.ppf(RISK, self.samples + 1 - sizes, sizes)
            enough = math.ceil(stats.gamma.isf(RISK, sizes) / (1 - self.share))
            yield (
                f"{self.samples:,} samples can only show that an answer holds in "
                f"{100 * assured:.0f} % of cases, not {percent(self.share)}. Use --samples "
                f"{enough:,} or more."
            )

    def _risk(self, failures: int, sizes: int) -> float:
        """Return the chance that the answer holds in less than `share` of all possible samples.

        This is Wilks's tolerance bound: each size is set by one sample, so an answer that lets k
        of n fail leaves out a share with the distribution Beta(k + sizes, n + 1 − k − sizes).
        """
        return float(stats.binom.cdf(failures + sizes - 1, self.samples, 1 - self.share))
