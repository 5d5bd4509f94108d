"""POST /plots/*: one path for each kind, so that each has its own typed body."""

from fastapi import APIRouter, Request, Response

from scorewell.app import examples
from scorewell.app.calls import answer
from scorewell.app.openapi import operation
from scorewell.app.payload import read_query
from scorewell.app.replies import wanted_format
from scorewell.schemas.base import RowsRequest
from scorewell.schemas.decisions import CurvesRequest
from scorewell.schemas.metrics import ClassificationRequest, RegressionRequest
from scorewell.schemas.queries import PlotQuery
from scorewell.schemas.splits import SplitsRequest
from scorewell.services.inputs.source import Source
from scorewell.services.plotting import PLOT_REQUESTS, plot

router = APIRouter(prefix="/plots", tags=["Plots"])
_MEDIA = {"svg": "image/svg+xml", "png": "image/png"}
_EXAMPLES = {
    ClassificationRequest: examples.CLASSIFICATION,
    CurvesRequest: examples.CLASSIFICATION | examples.CURVES,
    RegressionRequest: examples.REGRESSION,
    PLOT_REQUESTS["over_time"]: examples.OVER_TIME,
    PLOT_REQUESTS["ranking"]: examples.RANKING,
    PLOT_REQUESTS["forecast"]: examples.FORECAST,
    SplitsRequest: examples.SPLITS,
}


def _add(kind: str, model: type[RowsRequest]) -> None:
    async def route(request: Request) -> Response:
        query = read_query(request, PlotQuery)
        wanted = wanted_format(request, query, _MEDIA)

        def serve(body: RowsRequest, source: Source) -> Response:
            return Response(plot(kind, wanted, body, source), media_type=_MEDIA[wanted])

        return await answer(request, model, query, serve)

    operation_id = "plot" + kind.title().replace("_", "")
    declared = operation(
        operation_id, None, body=model, examples=_EXAMPLES[model], query=PlotQuery, media=_MEDIA.values()
    )
    router.add_api_route(f"/{kind}", route, methods=["POST"], summary=f"Plot {kind.replace('_', ' ')}", **declared)


for kind, model in PLOT_REQUESTS.items():
    _add(kind, model)
