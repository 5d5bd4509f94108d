"""Replies in the format that the caller asked for."""

from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from scorewell.schemas.queries import Formatted, PlotQuery
from scorewell.services.reports.formats import Answer
from scorewell.services.reports.json import dumps

REPORT_MEDIA = {"text": "text/plain", "markdown": "text/markdown", "html": "text/html"}


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return dumps(content)


def wanted_format(request: Request, query: Formatted | PlotQuery, media: Mapping[str, str] = REPORT_MEDIA) -> str:
    """The query's `format`, or else that of an Accept header with one type. Many libraries list several unasked."""
    if "format" in query.model_fields_set:
        return query.format
    accepted = request.headers.get("accept")
    return next((name for name, media_type in media.items() if media_type == accepted), query.format)


def formatted(answer: Answer, wanted: str) -> Response:
    return Json(answer.reply) if wanted == "json" else Response(answer.render(wanted), media_type=REPORT_MEDIA[wanted])
