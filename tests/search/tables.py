"""A table with every kind of column, and ways to search on it."""

import json

import numpy as np
import pandas as pd
import skops.io


def orders(n=300, seed=0):
    """`late` follows the weekend and a word of the note. `amount` follows these too."""
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D")
    is_urgent, words = rng.random(n) < 0.5, [f"word{number}" for number in range(200)]
    signal = 2.0 * is_urgent + 2.0 * (day.day_of_week > 4) + rng.normal(0, 0.3, n)
    return pd.DataFrame(
        {
            "line": range(1, n + 1),
            "order": [f"A-{number}" for number in rng.permutation(n)],
            "placed": pd.Series(day.strftime("%d.%m.%Y")).mask(rng.random(n) < 0.03),
            "note": [" ".join([*rng.choice(words, 5), "urgent" if urgent else "calm"]) for urgent in is_urgent],
            "zip": rng.choice(["01234", "00501", "90210", "10001", None], n),
            "weight": pd.Series(rng.normal(size=n).round(2)).mask(rng.random(n) < 0.1),
            "gift": rng.choice([True, False, None], n),
            "wrap": rng.choice(["paper", "None", "NA", "box", None], n),
            "amount": signal,
            "late": np.where(signal > 1, "yes", "no"),
        }
    )


def form(content, **spec):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    return {"files": {"data": ("file", content)}, "data": {"request": json.dumps(spec)}}


def treatments(job):
    return {use["name"]: use["treatment"] for use in job["columns"]}


def downloaded(server, job):
    """The model, and the types in it that skops does not trust by itself."""
    packed = server.http.get(f"/search/{job['id']}/model").content
    types = skops.io.get_untrusted_types(data=packed)
    return skops.io.loads(packed, trusted=types), types
