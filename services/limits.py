"""Every limit on what a caller may ask. Each is also a setting, and /catalog shows them all."""

from pydantic import BaseModel, Field

from scorewell.services.errors import Invalid

MIB = 2**20
GIB = 2**30


class Limits(BaseModel):
    max_json_bytes: int = Field(512 * MIB, gt=0, description="Size of a JSON body.")
    max_upload_bytes: int = Field(4 * GIB, gt=0, description="Size of a file, as sent and after decompression.")
    max_files: int = Field(1_000, gt=0, description="Files in one form.")
    max_nesting: int = Field(32, gt=0, description="Depth of nesting in a JSON body.")
    max_cells: int = Field(1_000_000_000, gt=0, description="Rows times columns, features or folds.")
    max_classes: int = Field(50_000, gt=0, description="Classes, labels or outputs in one request; keys in one object.")
    max_matrix_classes: int = Field(2_000, gt=0, description="Classes above which the matrix comes as its cells.")
    max_curve_points: int = Field(50_000_000, gt=0, description="Points in all the curves of one reply.")
    max_slices: int = Field(10_000, gt=0, description="Slices in one request.")
    max_worst_rows: int = Field(10_000, gt=0, description="The largest `n_worst_rows`.")
    max_models: int = Field(100, gt=0, description="Models in one comparison.")
    max_resamples: int = Field(100_000, gt=0, description="Bootstrap resamples.")
    max_splits: int = Field(200_000, gt=0, description="Splits of one `cv`.")
    max_indices: int = Field(100_000_000, gt=0, description="Row indices in one reply of /splits.")
    max_categories: int = Field(1_000, gt=0, description="Values of a category above which it is target-encoded.")
    max_candidates: int = Field(100_000, gt=0, description="Candidates in one search.")
    max_fits: int = Field(500_000, gt=0, description="Candidates times folds in one search.")
    max_queued_jobs: int = Field(1_000, gt=0, description="Unfinished searches for each key.")
    request_timeout_s: float = Field(600, gt=0, description="Seconds that a request may take once it has arrived.")
    fit_timeout_s: float = Field(3600, gt=0, description="Seconds that one fit may take; a request may ask for less.")

    def check(self, name: str, amount: float, pointer: str, what: str) -> None:
        limit = getattr(self, name)
        if amount > limit:
            size = f"{amount:,}" if amount < 10**18 else "more than 10^18"
            raise Invalid.at(pointer, f"This comes to {size} {what}; the limit ({name}) is {limit:,}.")
