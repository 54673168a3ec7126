"""Checks a breach of the ceiling that came only once a checkpoint had been brought forward.

Such a breach depends on how the checkpoint meets the training steps and the polls. The site's own
checkpoints may bring it at once, hours later or hardly ever.
"""

from powerctl.outlook.allowance import patience_s
from powerctl.outlook.future import Future
from powerctl.outlook.left_alone import first_failures
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.threats import failures
from powerctl.results.wording import span

LEAST_CHECKPOINTS = 5  # that the check must see
UNCHECKED = (
    "The failure came after a checkpoint was brought forward. If it is narrow, it depends on how a "
    "checkpoint meets the training steps and the polls, and may come much later than is foretold."
)
RARE = (
    "The meter went over the ceiling after a checkpoint was brought forward, but not in the next "
    "{} with checkpoints as they fall due. It is likely to do so some time, so leave more room."
)


def checked(outlook: Outlook, future: Future, untouched: Future) -> Outlook:
    """`future` is the fork that gave the outlook, and `untouched` stands at the end of the run."""
    kinds = [each.kind for each in outlook.threats]
    has_other_cause = future.skips or "draining" in kinds
    if future.first_checkpoint_s is None or not failures(future) or has_other_cause:
        return outlook
    until_s = patience_s(future.plant.spec)
    every_s = max((each.every_s for each in untouched.checkpoints()), default=until_s)
    if kinds != ["over_ceiling"] or until_s < outlook.threats[0].in_s + LEAST_CHECKPOINTS * every_s:
        return outlook.doubting([UNCHECKED])
    seen = first_failures(untouched, until_s)
    outlook = outlook._replace(threats=seen, watched_s=max(outlook.watched_s, untouched.elapsed_s))
    if seen:
        return outlook
    return outlook._replace(rarely_over=True).doubting([RARE.format(span(until_s))])
