"""Every setting of the server, each also a `SCOREWELL_*` environment variable."""

from typing import Any

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from scorewell.services.config import Config


class Settings(BaseSettings, Config):
    model_config = SettingsConfigDict(env_prefix="SCOREWELL_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = Field("127.0.0.1", description="Address to listen on. Any but loopback requires a key.")
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on; 0 picks a free one.")
    processes: int = Field(1, ge=1, le=256, description="Processes that answer requests, each on a core of its own.")
    api_keys: SecretStr | None = Field(None, description="Keys, separated by commas. Each has its own jobs and data.")
    no_auth: bool = Field(False, description="Turns keys off on any address, for use behind your own gateway.")
    allowed_hosts: str = Field("", description="Further `Host` names, separated by commas, for a server without keys.")
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*$", description="The path prefix behind a proxy.")
    access_log: bool = Field(True, description="Write a log line for each request.")

    @field_validator("port", mode="before")
    @classmethod
    def _without_service_address(cls, port: Any) -> Any:
        """Kubernetes sets SCOREWELL_PORT to tcp://ADDRESS:PORT in every pod once a Service is called scorewell."""
        return cls.model_fields["port"].default if isinstance(port, str) and port.startswith("tcp://") else port
