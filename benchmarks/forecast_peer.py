"""What a user of utilsforecast would write. As a script, it takes the files and prints the metrics."""

import json
import sys
from functools import partial
from pathlib import Path

import polars as pl
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

SEASON = 12
# Every series has the same horizon, so the mean over series is the mean over rows.
METRICS = {
    "mean_absolute_error": losses.mae,
    "mean_squared_error": losses.mse,
    "smape": losses.smape,
    "bias": losses.bias,
    "mase": partial(losses.mase, seasonality=SEASON),
    "rmsse": partial(losses.rmsse, seasonality=SEASON),
    "interval_coverage": losses.coverage,
    "interval_score": losses.winkler_score,
}
_TYPES = {"ds": pl.Date} | dict.fromkeys(("y", "m", "m-lo-80", "m-hi-80"), pl.Float64)


def _read(path):
    return pl.read_csv(path, schema_overrides=_TYPES) if path.suffix == ".csv" else pl.read_parquet(path)


def evaluated(paths):
    actuals, *others = map(_read, paths)
    test = others[0].join(actuals, on=["unique_id", "ds"]) if others else actuals.drop_nulls("m")
    train = actuals.select("unique_id", "ds", "y").filter(pl.col("ds") < test["ds"].min())
    means = evaluate(test, list(METRICS.values()), models=["m"], train_df=train, level=[80], agg_fn="mean")
    found = dict(zip(METRICS, means["m"], strict=True))
    return found | {"smape": 2 * found["smape"]}


if __name__ == "__main__":
    print(json.dumps(evaluated([Path(name) for name in sys.argv[1:]])))
