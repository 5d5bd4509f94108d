"""Computations on a table, without HTTP around them."""

import json
from dataclasses import replace

from scorewell.services.computations import COMPUTATIONS
from scorewell.services.inputs.body import parse
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits
from scorewell.services.reports.json import dumps


def table_answer(name, frame, body, without_partner=None):
    computation, limits = COMPUTATIONS[name], Limits()
    request = parse(json.dumps(body).encode(), computation.request, limits)
    table = replace(Table.of(frame), without_partner=None if without_partner is None else Table.of(without_partner))
    return computation.run(request, Source(limits, table))


def on_table(name, frame, body, without_partner=None):
    """The reply, which must fit the schema that the API publishes."""
    reply = dumps(table_answer(name, frame, body, without_partner).reply)
    COMPUTATIONS[name].reply.model_validate_json(reply)
    return json.loads(reply)
