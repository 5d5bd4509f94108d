"""A client for the Scorewell service."""

from typing import TYPE_CHECKING

from .errors import JobFailed, Problem
from .plots import Plot
from .result import Result, SearchResult

__all__ = ["Client", "JobFailed", "Plot", "Problem", "Result", "SearchResult"]

if TYPE_CHECKING:
    from .client import Client
else:

    def __getattr__(name):
        """`import scorewell` shares this package, and needs no httpx until somebody wants a client."""
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .client import Client

        return Client

    def __dir__():
        return __all__
