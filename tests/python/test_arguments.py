"""The typed arguments are the requests' fields, and tools can see them."""

import inspect
import subprocess
from typing import Literal, get_args, get_origin

import pytest

import scorewell
from scorewell.client.arguments import ReadingOptions
from scorewell.client.fields import ARRAY_FIELDS
from scorewell.client.sklearn_objects import MACHINE_PARAMETERS, STRATEGIES
from scorewell.schemas import queries
from scorewell.schemas.base import Bulk
from scorewell.schemas.search import PredictRequest, SearchRequest
from scorewell.schemas.splits import Cv
from scorewell.services.computations import COMPUTATIONS
from scorewell.services.estimators.entry import RESERVED
from scorewell.services.splits.kinds import SPLITTERS
from tests.servers import BIN, ROOT

REQUESTS = {name: computation.request for name, computation in COMPUTATIONS.items()} | {"search": SearchRequest}
METHODS = [(getattr(scorewell, name), request) for name, request in REQUESTS.items()]
METHODS += [(scorewell.Client.submit, SearchRequest), (scorewell.SearchResult.predict, PredictRequest)]


def choices(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {choice for inner in get_args(annotation) for choice in choices(inner)}


@pytest.mark.parametrize(("function", "model"), METHODS, ids=lambda value: value.__name__)
def test_the_arguments_are_the_requests_fields(function, model):
    parameters = inspect.signature(function).parameters
    fields = model.model_fields | queries.ReadingOptions.model_fields
    assert parameters.keys() - {"self", "data", "progress"} == fields.keys()
    for name, field in fields.items():
        if typed := choices(parameters[name].annotation):
            assert typed == choices(field.annotation), name


def test_the_clients_tables_are_the_services():
    models = [*REQUESTS.values(), PredictRequest, Cv]
    fields = [item for model in models for item in model.model_fields.items()]
    assert set(ARRAY_FIELDS) == {name for name, field in fields if any(type(m) is Bulk for m in field.metadata)}
    assert ReadingOptions.__annotations__.keys() == queries.ReadingOptions.model_fields.keys()
    assert set(STRATEGIES.values()) == SPLITTERS.keys() - {"train_test"}
    assert MACHINE_PARAMETERS <= RESERVED


@pytest.mark.slow
def test_mypy_finds_a_misspelt_argument(tmp_path):
    lines = [
        "import scorewell",
        "scorewell.classification([0, 1], [0, 1], metrics=['f1'], confidence=0.9).to_frame()",
        "scorewell.search(X=[[1]], y=[1], estimator={'name': 'SVC'}).model()",
        "scorewell.classification([0, 1], [0, 1], metircs=['f1'])",
        "scorewell.Client().regression([0, 1], [0, 1], confidence='high')",
        "scorewell.clasification([0, 1], [0, 1])",
    ]
    (tmp_path / "script.py").write_text("\n".join(lines))
    done = subprocess.run([BIN / "mypy", tmp_path / "script.py"], cwd=ROOT, capture_output=True, text=True)
    errors = [line for line in done.stdout.splitlines() if ": error:" in line]
    assert [line.split(":")[1] for line in errors] == ["4", "5", "6"], done.stdout
    assert 'did you mean "metrics"' in errors[0]


def test_an_infinite_score_is_called_that():
    with pytest.raises(scorewell.Problem, match="/y_score/0: Expected a finite number, found -inf"):
        scorewell.classification(y_true=[0, 1], y_score=[-float("inf"), 1.0])
