"""A client for the Scorewell service."""

from .client import Client
from .errors import JobFailed, Problem

__all__ = ["Client", "JobFailed", "Problem"]
