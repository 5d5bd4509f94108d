"""The request and the reply of /metrics/forecast."""

from typing import Annotated, Literal

from pydantic import Field

from scorewell.schemas.base import Count, Items, Labels, NumbersWithGaps, names_from
from scorewell.schemas.decisions import Model
from scorewell.schemas.metrics import AnyBundle, Mistakes, RegressionOptions, Sampling
from scorewell.schemas.splits import Time


class ForecastRequest(Mistakes, RegressionOptions, Sampling):
    y_true: NumbersWithGaps = Field(None, description="Actual values. A forecast without one is not scored.")
    y_pred: NumbersWithGaps = Field(None, description="Forecasts. Null in the rows of a series' history.")
    time: Time = Field(None, description="Dates, timestamps or numbers.")
    series: Labels = Field(None, description="Each row's series; of a table, one column or several. Default: one.")
    season: Count = Field(1, le=10**6, description="Steps in a season, such as 12 for months. Scales `mase`, `rmsse`.")
    y_lower: NumbersWithGaps = Field(None, description="The lower bounds of prediction intervals.")
    y_upper: NumbersWithGaps = Field(None, description="Their upper bounds.")
    level: float | None = Field(None, gt=0, lt=100, description="What those intervals should cover: 0.8, or 80.")
    missing_forecasts: Literal["refuse", "skip"] | None = Field(
        None, description="What to do where a series' forecasts have a hole. Default: `refuse`."
    )
    resample: Literal["series", "time"] | None = Field(
        None, description="Makes intervals allow only for other series, or only for other times. Default: as needed."
    )
    metrics: Items[Annotated[str, names_from("forecast")]] | None = Field(
        None, description="Default: the usual ones that apply."
    )


class ForecastModel(Model):
    y_lower: NumbersWithGaps = None
    y_upper: NumbersWithGaps = None


class ForecastPlotRequest(ForecastRequest):
    models: dict[str, ForecastModel] | None = Field(
        None, min_length=1, description="Several models, to draw in one plot."
    )


class ForecastBundle(AnyBundle):
    task: Literal["forecast"]
    n_series: int = Field(description="The series that have a scored row.")
    n_history: int = Field(description="The actual values before their first forecasts.")
    season: int
    step: str | None = Field(description="The time between two rows of the history, such as `1 month`.")
    level: float | None = Field(description="Of the prediction intervals, as a fraction.")
