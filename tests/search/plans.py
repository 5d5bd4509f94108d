"""Searches without workers or a store, for testing their decisions directly."""

import copy

from scorewell.schemas.search import SearchRequest
from scorewell.services.config import Config
from scorewell.services.inputs.source import Source
from scorewell.services.jobs.task import Outcome
from scorewell.services.search.planning import make_plan
from scorewell.services.search.trials import trials_of
from scorewell.services.training.orders import Delivery, Summary
from tests.helpers import QUICK

FOUR_CANDIDATES = QUICK | {"param_grid": {"var_smoothing": [0.1, 0.2, 0.3, 0.4]}, "cv": 2}


def planned(body):
    return make_plan(SearchRequest.model_validate(body), Source(Config()))


def trials(search, fits=()):
    return trials_of(copy.deepcopy(search.candidates), fits, search.plan.n_splits)


def delivered(fits=(), file=None, seconds=1.0):
    return Outcome(Delivery(Summary(list(fits)), file).parts(), seconds)
