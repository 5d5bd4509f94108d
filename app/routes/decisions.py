"""POST /compare, /gate and /thresholds."""

from fastapi import APIRouter, Request, Response

from app import examples
from app.calls import answer
from app.openapi import operation
from app.payload import read_query
from app.replies import Json
from schemas import decisions as wire
from schemas.datasets import ReadingOptions
from services.inference.compare import compare
from services.inference.gate import gate
from services.inference.thresholds import choose_threshold

router = APIRouter(tags=["Decisions"])


@router.post(
    "/compare",
    **operation("compare", wire.Comparisons, body=wire.CompareRequest, examples=examples.COMPARE, query=ReadingOptions),
)
async def compare_models(request: Request) -> Response:
    """Paired differences between models on the same rows, with intervals and p-values."""
    options = read_query(request, ReadingOptions)
    return await answer(request, wire.CompareRequest, options, lambda *given: Json(compare(*given)))


@router.post(
    "/gate", **operation("gate", wire.Gate, body=wire.GateRequest, examples=examples.GATE, query=ReadingOptions)
)
async def release_gate(request: Request) -> Response:
    """Passes a model only when the rows show that it meets every rule."""
    options = read_query(request, ReadingOptions)
    return await answer(request, wire.GateRequest, options, lambda *given: Json(gate(*given)))


@router.post(
    "/thresholds",
    **operation(
        "thresholds",
        wire.ThresholdChoice,
        body=wire.ThresholdsRequest,
        examples=examples.THRESHOLDS,
        query=ReadingOptions,
    ),
)
async def thresholds(request: Request) -> Response:
    """The best threshold for a metric or for costs, and how that choice does on unseen rows."""
    options = read_query(request, ReadingOptions)
    return await answer(request, wire.ThresholdsRequest, options, lambda *given: Json(choose_threshold(*given)))
