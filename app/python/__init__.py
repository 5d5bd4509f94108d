"""The functions of `import scorewell`. The services are loaded by the first call, not by looking at a function."""

from functools import cached_property
from typing import TYPE_CHECKING

from scorewell.client.arguments import Progress
from scorewell.client.call import Call
from scorewell.client.functions import Functions
from scorewell.client.result import Result, SearchResult
from scorewell.client.translation import Translation

if TYPE_CHECKING:
    from scorewell.services.limits import Limits


class InProcess(Functions):
    @cached_property
    def _limits(self) -> "Limits":
        from scorewell.app.settings import Settings

        return Settings()

    def _compute(self, path: str, call: Call) -> Result:
        from scorewell.app.python.computing import compute

        return compute(path, call, self._limits)

    def _search(self, call: Call, translation: Translation, progress: Progress | None) -> SearchResult:
        from scorewell.app.python.searching import search

        return search(call, translation, progress, self._limits)

    def _max_cells(self) -> int:
        return self._limits.max_cells


_here = InProcess()
classification = _here.classification
regression = _here.regression
clustering = _here.clustering
ranking = _here.ranking
forecast = _here.forecast
compare = _here.compare
gate = _here.gate
thresholds = _here.thresholds
splits = _here.splits
search = _here.search
