"""Checks a breach of the ceiling that came only once a checkpoint had been brought forward.

Such a breach depends on how the checkpoint meets the training steps and the polls. The site's own
checkpoints may bring it at once, hours later or hardly ever.
"""

from powerctl.outlook.allowance import affordable_s
from powerctl.outlook.drains import FAR_OFF_S
from powerctl.outlook.future import Future
from powerctl.outlook.left_alone import first_failures
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.threats import failures
from powerctl.results.wording import span

CHECKED_RUNS, LEAST_CHECKPOINTS = 4, 5
"""The check takes up to that many default runs' work, and is made if it sees that many of them."""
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
    if future.first_checkpoint_s is None or not failures(future):
        return outlook
    until_s = min(CHECKED_RUNS * affordable_s(future.plant.spec), FAR_OFF_S)
    every_s = max((each.every_s for each in untouched.checkpoints()), default=until_s)
    alone = [each.kind for each in outlook.threats] == ["over_ceiling"]
    if not alone or until_s < LEAST_CHECKPOINTS * every_s:
        return outlook.doubting([UNCHECKED])
    seen = first_failures(untouched, until_s)
    outlook = outlook._replace(threats=seen, watched_s=max(outlook.watched_s, untouched.elapsed_s))
    if seen:
        return outlook
    return outlook._replace(rarely_over=True).doubting([RARE.format(span(until_s))])
