"""Where the service keeps its state and how much of the machine it uses."""

from pathlib import Path

from pydantic import Field, SecretStr

from scorewell.services.limits import Limits


class Config(Limits):
    data_dir: Path = Field(Path("scorewell-data"), description="Folder of the database, stored files and the key.")
    workers: int | None = Field(
        None, gt=0, description="Fits at a time. Default: one for each usable core, or fewer if memory is short."
    )
    fit_memory_bytes: int | None = Field(
        None, gt=0, description="Memory of one worker. Default: 80% of the machine's, divided among the workers."
    )
    request_memory_bytes: int | None = Field(
        None, gt=0, description="Memory for large requests together; more must wait. Default: half the machine's."
    )
    request_wait_s: float = Field(30, ge=0, description="How long a large request waits for memory before a 503.")
    storage_quota_bytes: int | None = Field(None, gt=0, description="Refuse new jobs and datasets past this total.")
    retention_days: float | None = Field(None, gt=0, description="Delete finished jobs and datasets of this age.")
    lease_s: float = Field(15, ge=2, description="How long after a replica falls silent another takes its jobs.")
    database_url: SecretStr | None = Field(None, description="PostgreSQL, instead of SQLite in the data folder.")
    storage_url: SecretStr | None = Field(None, description="A shared folder or `s3://bucket/prefix` for files.")
    dask_address: str | None = Field(None, description="A Dask scheduler to run fits, instead of local workers.")
