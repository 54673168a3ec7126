"""Which racks each job runs on.

The job with the least choice goes first, and one that gives its `racks` goes before one that takes
all that are left. The file's order decides only between jobs that have the same buildings.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from powerctl.models.core.arrays import Flags, Ints
from powerctl.models.core.parameters import SpecError, suggest
from powerctl.models.core.racks import NO_JOB
from powerctl.models.core.spec import Spec
from powerctl.words import count_of


def allowed_racks(spec: Spec, name: str) -> Flags:
    """Return, by rack, whether it is in one of a job's buildings."""
    return _allowed_buildings(spec, name)[spec.topology.rack_building]


def place(spec: Spec) -> Ints:
    """Return the index of each rack's job. Spare racks, which come last in a building, get none."""
    nodes, names = spec.topology, list(spec.jobs)
    room = np.array(
        [spec.buildings[each].working_racks(spec.platform_of(each)) for each in nodes.tables]
    )
    allowed = np.array([_allowed_buildings(spec, name) for name in names])
    wanted = np.array([min(job.racks or 0, spec.rack_count + 1) for job in spec.jobs.values()])
    order = np.lexsort((*~allowed.T[::-1], wanted == 0, allowed @ room))  # by the last key first
    allowed, wanted = allowed[order], wanted[order]
    counts = _in_turn(wanted, allowed, room)
    if (counts.sum(axis=1) < wanted).any():
        fitted = _all_at_once(wanted, allowed, room)
        counts = counts if fitted is None else fitted

    job_of_rack = np.full(spec.rack_count, NO_JOB, np.int64)
    first = nodes.first_rack[1 : 1 + len(room)].copy()
    for index, own, may in zip(order, counts, allowed, strict=True):
        _check_enough(spec, names[index], int(own.sum()), int(nodes.building_racks[may].sum()))
        for building in np.flatnonzero(own):
            job_of_rack[first[building] : first[building] + own[building]] = index
        first += own
    return job_of_rack


def _allowed_buildings(spec: Spec, name: str) -> Flags:
    nodes, wanted = spec.topology, spec.jobs[name].buildings
    known = dict.fromkeys((*nodes.tables, *nodes.building_ids))
    for each in set(wanted or ()) - set(known):
        problem = f"no building is named '{each}'. {suggest(each, known)}"
        raise SpecError(f"jobs.{name}.buildings", problem)
    return np.any([nodes.buildings_under(each) for each in wanted or [None]], axis=0)


def _in_turn(wanted: Ints, allowed: Flags, room: Ints) -> Ints:
    """Return racks by job and building. Each job takes the first that are free, and 0 wants all."""
    counts, free = np.zeros(allowed.shape, np.int64), room.copy()
    for own, racks, may in zip(counts, wanted, allowed, strict=True):
        own[:] = np.diff(np.minimum(np.cumsum(free * may), racks or free.sum()), prepend=0)
        free -= own
    return counts


def _all_at_once(wanted: Ints, allowed: Flags, room: Ints) -> Ints | None:
    """Return racks by job and building, if there is any way to give every job what it wants.

    This is a transport problem. Its weights favour the earlier jobs, and the earlier buildings.
    """
    (jobs, buildings), (job, building) = allowed.shape, np.nonzero(allowed)
    ones, pairs = np.ones(len(job)), np.arange(len(job))
    by_job, by_building = (sparse.csr_array((ones, (each, pairs))) for each in (job, building))
    most = np.where(wanted, wanted, np.inf)
    found = milp(
        (job - jobs) * (jobs + 1 - building / buildings),
        integrality=ones,
        constraints=[
            LinearConstraint(by_job, wanted, most),
            LinearConstraint(by_building, 0, room[: building.max() + 1]),
        ],
    )
    if not found.success:
        return None
    counts = np.zeros(allowed.shape, np.int64)
    counts[allowed] = found.x.round()
    return counts


def _check_enough(spec: Spec, name: str, got: int, installed: int) -> None:
    job = spec.jobs[name]
    if got < (job.racks or 1):
        whose = "its buildings'" if job.buildings else "the site's"
        raise SpecError(
            f"jobs.{name}.racks",
            f"the job needs {count_of(job.racks or 1, 'rack')}, but {got:,} of {whose} "
            f"{installed:,} are free. Give it or another job fewer, or add racks.",
        )
    if (job.replicas or 1) > got:
        problem = f"each replica needs a rack, and the job has {got:,}. Use at most that."
        raise SpecError(f"jobs.{name}.replicas", problem)
