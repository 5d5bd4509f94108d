"""A client for the Scorewell service."""

from scorewell_client.client import Client
from scorewell_client.errors import JobFailed, Problem

__all__ = ["Client", "JobFailed", "Problem"]
