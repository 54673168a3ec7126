"""How long the commands take, from start to report. Each runs as a process of its own."""

import tempfile

from timing import command, spread

REPEATS = 3
RUN = "run", "prometheus"
STUDIES = (
    ("size", "prometheus", "--storage"),
    ("sensitivity", "prometheus", "--on", "throughput", "--samples", "64"),
)


def seconds_of(*arguments: str, **environment: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return command(*arguments, "--out", folder, **environment).seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        print(f"first run, compiling: {seconds_of(*RUN, POWERCTL_CACHE_DIR=cache):.0f} s")
    seconds_of(*RUN)  # which fills the user's own cache, if it is empty
    print(f"--help: {spread((command('--help').seconds for _ in range(REPEATS)), 2)} s")
    rounds = [[seconds_of(*each) for each in (RUN, *STUDIES)] for _ in range(REPEATS)]
    print(f"{' '.join(RUN)}: {spread(each[0] for each in rounds)} s")
    for index, study in enumerate(STUDIES, 1):
        ratios = (each[index] / each[0] for each in rounds)
        print(f"{' '.join(study)}: {spread(ratios)} times that run")
