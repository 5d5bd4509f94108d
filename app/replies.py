"""Replies in the format that the caller asked for."""

from typing import Any

from starlette.responses import HTMLResponse, PlainTextResponse, Response

from services.reports.formats import Formats
from services.reports.json import dumps

REPORT_MEDIA = ("text/plain", "text/html")


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return dumps(content)


def formatted(reply: Any, wanted: str, formats: Formats) -> Response:
    if wanted == "json":
        return Json(reply)
    return HTMLResponse(formats.html(reply)) if wanted == "html" else PlainTextResponse(formats.text(reply))
