"""Small panels of series for the tests."""

import numpy as np
import polars as pl

import scorewell


def panel(n_series=4, n_history=24, horizon=6, seed=0):
    """Monthly rows in the columns that a request finds by itself, with two models."""
    rng, length = np.random.default_rng(seed), n_history + horizon
    series, step = np.indices((n_series, length)).reshape(2, -1)
    months = pl.date_range(pl.date(2020, 1, 1), pl.date(2060, 1, 1), "1mo", eager=True)
    true = (series + 1) * (20 + 3 * np.sin(step) + rng.normal(size=len(step)))
    frame = pl.DataFrame({"series": [f"s{code:03}" for code in series], "time": months.gather(step), "y_true": true})
    for name, noise in (("y_pred", 1), ("old", 3)):
        forecast = true + (series + 1) * noise * rng.normal(size=len(step))
        frame = frame.with_columns(pl.Series(name, np.where(step < n_history, np.nan, forecast), nan_to_null=True))
    horizons = pl.Series(np.where(step < n_history, np.nan, step - n_history + 1), nan_to_null=True).cast(pl.Int64)
    return frame.with_columns(y_lower=pl.col("y_pred") - 3, y_upper=pl.col("y_pred") + 3, horizon=horizons)


def forecast(frame, **fields):
    return scorewell.forecast(data=frame, **fields)


def message(reply, code):
    (found,) = (note["message"] for note in reply["notes"] if note["code"] == code)
    return found
