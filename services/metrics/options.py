"""The settings of single metrics, which a request and a search's `scoring_params` give alike."""

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import Options
from scorewell.services.errors import Invalid

DEFAULT_OPTIONS = Options()
_NAMES = frozenset(Options.model_fields)


def read_options(request: Wire, pointer: str = "") -> Options:
    given = {name: getattr(request, name) for name in request.model_fields_set & _NAMES}
    if 0 < given.get("power", 0) < 1:
        raise Invalid.at(f"{pointer}/power", "No Tweedie distribution has a power between 0 and 1.")
    return Options(**given) if given else DEFAULT_OPTIONS
