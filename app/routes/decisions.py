"""POST /compare, /gate and /thresholds."""

from fastapi import APIRouter, Request, Response

from app import examples
from app.calls import answer, report
from app.openapi import operation
from app.payload import read_query
from app.replies import REPORT_MEDIA, Json
from schemas import decisions as wire
from schemas.queries import ReadingOptions, ReportQuery
from services.inference.compare import compare
from services.inference.gate import gate
from services.inference.thresholds import choose_threshold
from services.reports.formats import COMPARISON, GATE

router = APIRouter(tags=["Decisions"])


@router.post(
    "/compare",
    **operation(
        "compare",
        wire.Comparisons,
        body=wire.CompareRequest,
        examples=examples.COMPARE,
        query=ReportQuery,
        media=REPORT_MEDIA,
    ),
)
async def compare_models(request: Request) -> Response:
    """Paired differences between models on the same rows, with intervals and p-values."""
    return await report(request, wire.CompareRequest, compare, COMPARISON)


@router.post(
    "/gate",
    **operation(
        "gate", wire.Gate, body=wire.GateRequest, examples=examples.GATE, query=ReportQuery, media=REPORT_MEDIA
    ),
)
async def release_gate(request: Request) -> Response:
    """Passes a model only when the rows show that it meets every rule."""
    return await report(request, wire.GateRequest, gate, GATE)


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
