"""Searches without workers or a store, for testing their decisions directly."""

import copy

import msgspec

from scorewell.schemas.search import SearchRequest
from scorewell.services.config import Config
from scorewell.services.inputs.source import Source
from scorewell.services.jobs.task import Outcome
from scorewell.services.search.leaderboard import Leaderboard
from scorewell.services.search.planning import make_plan
from scorewell.services.search.schedule import Schedule
from scorewell.services.search.trials import trials_of
from scorewell.services.training.fitter import Fitter
from scorewell.services.training.orders import Delivery, Summary
from tests.helpers import QUICK, plain

FOUR_CANDIDATES = QUICK | {"param_grid": {"var_smoothing": [0.1, 0.2, 0.3, 0.4]}, "cv": 2}


def planned(body):
    return make_plan(SearchRequest.model_validate(body), Source(Config()))


def trials(search, fits=()):
    return trials_of(copy.deepcopy(search.candidates), fits, search.plan.n_splits)


def delivered(fits=(), file=None, seconds=1.0):
    return Outcome(Delivery(Summary(list(fits)), file).parts(), seconds)


def carry_out(schedule, data, n_workers=1, rng=None):
    """Runs a schedule in this process. With `rng`, the workers' results come back in any order."""
    fitter, running = Fitter(), []
    packed = msgspec.msgpack.encode(data.setup), data.pack(), b""
    while not schedule.is_over:
        while len(running) < n_workers and (order := schedule.next_order(n_workers)):
            running.append(order)
        order = running.pop(rng.integers(len(running)) if rng else 0)
        fitter.prepare("job", lambda: packed, 2**32)
        schedule.complete(order, Outcome(fitter.run(msgspec.msgpack.encode(order)), 0.001))
    return schedule


def searched(body, **options):
    """The schedule of a search on a matrix once it has ended, and its result."""
    search = planned(plain(body))
    schedule = carry_out(Schedule(search.plan, trials(search), []), search.data, **options)
    return schedule, Leaderboard(search.plan, schedule.trials).final_result()[0]
