"""Whether a job waits for the store, or fails because the store will not take that job."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from scorewell.services.errors import Denied, Refusal, StorageFull, Unavailable
from scorewell.services.store.store import Store

# The pause doubles from half a second, so these come to about 2 and 30 seconds.
_ATTEMPTS_IF_REFUSED = 3
_ATTEMPTS_IF_NO_ANSWER = 7


class Setback(Unavailable):
    """A reason for one job to wait. After `max_attempts` in a row, it is the reason why the job failed."""

    def __init__(self, detail: str, max_attempts: float = math.inf) -> None:
        super().__init__(detail)
        self.max_attempts = max_attempts


@contextmanager
def setbacks(store: Store, what_failed: str) -> Iterator[None]:
    """A job waits for as long as the whole store fails. If the store works otherwise, waiting is unlikely to help."""
    try:
        yield
    except (Unavailable, StorageFull) as error:
        try:
            store.check()
        except Refusal:
            raise Setback(f"{what_failed} yet. {error.detail}") from error
        detail = "The disk has no room for it." if isinstance(error, StorageFull) else error.detail
        attempts = _ATTEMPTS_IF_REFUSED if isinstance(error, Denied | StorageFull) else _ATTEMPTS_IF_NO_ANSWER
        raise Setback(f"{what_failed}. {detail}", attempts) from error
