"""Why a request is refused. The HTTP layer maps each kind to a status."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice

import orjson

MAX_FAULTS = 20
_SHOWN_VALUES = 10
_SHOWN_CHARACTERS = 60


class Refusal(Exception):
    def __init__(self, detail: str, faults: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__(detail)
        self.detail = detail
        self.faults = list(faults[:MAX_FAULTS])


class Malformed(Refusal):
    """The body is not JSON, or the upload broke off."""


class Invalid(Refusal):
    """The content cannot be used."""

    @classmethod
    def at(cls, pointer: str, detail: str) -> "Invalid":
        return cls.of([(pointer, detail)])

    @classmethod
    def of(cls, faults: Sequence[tuple[str, str]]) -> "Invalid":
        pointer, detail = faults[0]
        return cls(f"{pointer}: {detail}" if pointer else detail, faults)


class NoRows(Invalid):
    """A file is sound, but empty."""


class IdleOption(Invalid):
    """A file has no use for a reading option, or for one item of it. Another file of the request may have."""

    def __init__(self, option: str, detail: str, item: str | None = None) -> None:
        super().__init__(f"{option}: {detail}", [(option, detail)])
        self.option, self.item = option, item


class CellFault(tuple[str, str]):
    """A fault that knows its cell, so that the row can be traced to the file that it came from."""

    column: str
    row: int
    problem: str

    @classmethod
    def at(cls, pointer: str, column: str, row: int, problem: str, row_name: str = "") -> "CellFault":
        fault = cls((pointer, f"Column {shown(column)}, {row_name or f'data row {row + 1}'}: {problem}"))
        fault.column, fault.row, fault.problem = column, row, problem
        return fault


class NotFound(Refusal):
    pass


class WrongState(Refusal):
    pass


class TooLarge(Refusal):
    pass


class Unsupported(Refusal):
    pass


class QueueFull(Refusal):
    pass


class Unavailable(Refusal):
    pass


class Denied(Unavailable):
    """The file store answers, but does not let this service do what it asked."""


class StorageFull(Refusal):
    pass


class Damaged(Refusal):
    """Something stored is missing, or is no longer what was written."""

    @classmethod
    def of(cls, item: str, fault: str) -> "Damaged":
        return cls(f"The stored {item} is damaged: {fault}. Restore it from a backup, or delete it and send it again.")


class Unauthorized(Refusal):
    pass


class Forbidden(Refusal):
    pass


class CannotStart(Refusal):
    """The settings or the store do not allow the service to run."""


def shown(value: object) -> str:
    """A caller's name or label as JSON, cut short so that messages stay small."""
    text = orjson.dumps(value).decode()
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."


def listed(values: Iterable[object]) -> str:
    first = [shown(value) for value in islice(values, _SHOWN_VALUES + 1)]
    return ", ".join(first[:_SHOWN_VALUES]) + (" and more" if len(first) > _SHOWN_VALUES else "")


def unknown(what: str, name: str, valid: Iterable[str], synonyms: Mapping[str, str] | None = None) -> str:
    """Says that a name is unknown, and offers the nearest valid ones."""
    by_lower_case, sought = {choice.lower(): choice for choice in valid}, name[:100].lower()
    sought = (synonyms or {}).get(sought, sought)
    nearest = get_close_matches(sought, by_lower_case, n=3) or get_close_matches(sought, by_lower_case, n=1, cutoff=0)
    hint = f" Nearest: {listed(by_lower_case[match] for match in nearest)}." if nearest else ""
    return f"Unknown {what} {shown(name)}.{hint}"


def pointer_to(parent: str, *parts: str | int) -> str:
    """Extends a JSON pointer (RFC 6901)."""
    return parent + "".join("/" + str(part)[:100].replace("~", "~0").replace("/", "~1") for part in parts)
