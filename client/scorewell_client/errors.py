"""What a call raises, beside httpx's own errors for a server that cannot be reached."""

from collections.abc import Sequence
from typing import Any


class Problem(Exception):
    """The request was refused. `errors` names each place and cause."""

    def __init__(self, status: int, detail: str, errors: Sequence[dict[str, str]] = ()) -> None:
        super().__init__(status, detail, errors)
        self.status, self.detail, self.errors = status, detail, list(errors)

    @classmethod
    def at(cls, pointer: str, detail: str) -> "Problem":
        return cls(422, f"{pointer}: {detail}", [{"pointer": pointer, "detail": detail}])

    def __str__(self) -> str:
        # The detail already holds the first error.
        further = [f"{error['pointer']}: {error['detail']}" for error in self.errors[1:]]
        return "\n".join([f"{self.status}: {self.detail}", *further])


class JobFailed(Exception):
    """A search failed or was cancelled. `job` holds whatever had finished."""

    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        return self.job["error"] or f"The search was {self.job['status']}."
