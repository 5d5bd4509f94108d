"""Waiting for a search to end."""

import threading

from scorewell.client.arguments import Progress
from scorewell.schemas.base import Reply
from scorewell.services.jobs.searches import Searches
from scorewell.services.store.job_store import UNFINISHED


def wait(searches: Searches, owner: str, job_id: str, on_progress: Progress) -> Reply:
    changed = threading.Event()
    searches.runner.on_change = lambda _: changed.set()
    while True:
        job = searches.store.get(owner, job_id)
        on_progress(job.done, job.total)
        if job.status not in UNFINISHED:
            return searches.describe(job)
        changed.wait(0.25)
        changed.clear()
