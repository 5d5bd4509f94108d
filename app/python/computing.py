"""The calls that answer at once."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from scorewell.app.python.libraries import drawing, using_sklearn
from scorewell.app.python.replies import as_received, refusals_as_problems
from scorewell.app.python.rows import CallersRows, rows_of
from scorewell.client.call import Call
from scorewell.client.fields import Body
from scorewell.client.origins import Origin
from scorewell.client.result import Result
from scorewell.services.computations import COMPUTATIONS
from scorewell.services.limits import Limits
from scorewell.services.reports.formats import Answer

_BY_PATH = {computation.path: computation for computation in COMPUTATIONS.values()}


def compute(path: str, call: Call, limits: Limits) -> Result:
    computation = _BY_PATH[path]
    with refusals_as_problems(), rows_of(call, limits, computation.request) as rows:
        request = rows.request(computation.request)
        # Only splitting rows needs scikit-learn, which takes a second to import.
        with using_sklearn() if hasattr(request, "cv") else nullcontext(), rows.source() as source:
            answer = computation.run(request, source)
    return Result(as_received(answer.reply), _Computed(answer, rows))


def rendered(answer: Answer, format: str) -> str:
    with refusals_as_problems(), drawing() if format == "html" else nullcontext():
        return answer.render(format)


class _Computed(Origin):
    def __init__(self, answer: Answer, rows: CallersRows) -> None:
        self._answer, self._rows = answer, rows

    def report(self, format: str) -> str:
        return rendered(self._answer, format)

    def plot(self, kind: str, format: str, request: Callable[[Body], Body]) -> bytes:
        from scorewell.services.plotting import PLOT_REQUESTS, plot

        rows = replace(self._rows, fields=request(self._rows.fields))
        with refusals_as_problems(), drawing(), rows.source() as source:
            return plot(kind, format, rows.request(PLOT_REQUESTS[kind]), source)
