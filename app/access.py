"""Who may call: keys where there are any, and otherwise only programs on this machine."""

import base64
import hashlib
import ipaddress
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.types import Scope

from scorewell.app.settings import Settings
from scorewell.services.errors import CannotStart, Forbidden, Unauthorized

_OPEN_PATHS = ("/", "/health", "/ready", "/docs", "/openapi.json")
_DOCS_FILES = "/static-offline-docs/"
Headers = dict[bytes, bytes]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _owner(key: bytes) -> str:
    # Only this is stored or compared, so neither the database nor a lookup's timing gives a key away.
    return hashlib.sha256(b"scorewell owner " + key).hexdigest()


def _kept_key(path: Path) -> str:
    if not path.exists() or not path.read_text().strip():
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(f"sw_{secrets.token_urlsafe(32)}", file=file, flush=True)
            os.fsync(file.fileno())
    return path.read_text().strip()


def _needs_generated_key(settings: Settings) -> bool:
    return not (settings.api_keys or settings.no_auth or is_loopback(settings.host))


def check_settings(settings: Settings) -> None:
    if settings.api_keys is not None and not _split(settings.api_keys.get_secret_value()):
        raise CannotStart("SCOREWELL_API_KEYS is set, but holds no key.")
    if settings.api_keys and settings.no_auth:
        raise CannotStart("SCOREWELL_NO_AUTH would turn off SCOREWELL_API_KEYS. Set only one of them.")
    if settings.database_url and _needs_generated_key(settings):
        raise CannotStart("Replicas must agree on their keys, so with SCOREWELL_DATABASE_URL set SCOREWELL_API_KEYS.")


@dataclass(frozen=True)
class Access:
    owners: frozenset[str]
    allowed_hosts: frozenset[str]
    checks_host: bool
    generated_key: str | None

    @classmethod
    def of(cls, settings: Settings) -> "Access":
        keys = _split(settings.api_keys.get_secret_value()) if settings.api_keys else []
        generated = _kept_key(settings.data_dir / "api-key") if _needs_generated_key(settings) else None
        if generated:
            keys = [generated]
        owners = frozenset(_owner(key.encode()) for key in keys)
        hosts = frozenset(_split(settings.allowed_hosts.lower())) | {"localhost", "127.0.0.1"}
        return cls(owners, hosts, not settings.no_auth, generated)

    def owner(self, scope: Scope, path: str, headers: Headers) -> str:
        if not self.owners:
            self._refuse_other_sites(scope, headers)
            return ""
        if path in _OPEN_PATHS or path.startswith(_DOCS_FILES):
            return ""
        key = _given_key(scope, path, headers)
        owner = None if key is None else _owner(key.strip())
        if owner is None or owner not in self.owners:
            raise Unauthorized("Send a valid key as the header Authorization: Bearer KEY.")
        return owner

    def _refuse_other_sites(self, scope: Scope, headers: Headers) -> None:
        """A web page can send requests to loopback, directly or through a name that it points there."""
        host = headers.get(b"host", b"").decode("latin-1").lower()
        name = _host_name(host)
        if self.checks_host and name not in self.allowed_hosts and not is_loopback(name):
            raise Forbidden("Without keys, the service answers only as localhost. See the setting allowed_hosts.")
        if self._has_other_origin(host, headers) or _is_fetched_by_other_site(scope, headers):
            raise Forbidden("Web pages of other origins may not call this service.")

    def _has_other_origin(self, host: str, headers: Headers) -> bool:
        origin = headers.get(b"origin")
        if not origin:
            return False
        caller = origin.decode("latin-1").lower().partition("://")[2]
        name = _host_name(caller)
        # Another port on loopback is another program, but an allowed name is this service behind a proxy.
        is_own = caller == host or (name in self.allowed_hosts and not is_loopback(name))
        return not is_own


def _is_fetched_by_other_site(scope: Scope, headers: Headers) -> bool:
    is_link = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
    return headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and not is_link


def _given_key(scope: Scope, path: str, headers: Headers) -> bytes | None:
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials
    if scheme.lower() == b"basic" and opens_job_page(scope, path, headers):
        with suppress(ValueError):
            _user, _, password = base64.b64decode(credentials).partition(b":")
            return password
    return None


def opens_job_page(scope: Scope, path: str, headers: Headers) -> bool:
    """A browser repeats Basic credentials by itself until it is closed, so they open these pages and nothing else."""
    is_page = re.fullmatch("/search/[^/]+", path) is not None and b"format=html" in scope["query_string"].split(b"&")
    return is_page and scope["method"] == "GET" and headers.get(b"sec-fetch-dest", b"document") == b"document"


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
