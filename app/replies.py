"""Replies in the format that the caller asked for."""

from typing import Any

from starlette.responses import Response

from services.reports.formats import Formats
from services.reports.json import dumps

REPORT_MEDIA = {"text": "text/plain", "markdown": "text/markdown", "html": "text/html"}


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return dumps(content)


def formatted(reply: Any, wanted: str, formats: Formats) -> Response:
    return Json(reply) if wanted == "json" else Response(formats.render(reply, wanted), media_type=REPORT_MEDIA[wanted])
