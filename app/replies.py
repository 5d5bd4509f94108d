"""Replies in the format that the caller asked for."""

from typing import Any

from starlette.responses import Response

from scorewell.services.reports.formats import Answer
from scorewell.services.reports.json import dumps

REPORT_MEDIA = {"text": "text/plain", "markdown": "text/markdown", "html": "text/html"}


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return dumps(content)


def formatted(answer: Answer, wanted: str) -> Response:
    return Json(answer.reply) if wanted == "json" else Response(answer.render(wanted), media_type=REPORT_MEDIA[wanted])
