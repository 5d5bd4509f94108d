"""Features that are numbers written as text, such as $1,200.50 or 12%."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.helpers import close, fold_scores
from tests.search.tables import downloaded, form, treatments

RNG = np.random.default_rng(0)
NUMBERS = RNG.integers(-8000, 8000, 60) / 4
Y = NUMBERS + RNG.normal(0, 300, 60)
SPEC = {"y": "y", "estimator": {"name": "Ridge"}, "cv": 2}


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def table(cells):
    return pd.DataFrame({"price": cells, "y": Y})


def plan(server, content, query="", status=200, **spec):
    return server.post(f"/search?dry_run=true&{query}", **form(content, **SPEC | spec), status=status)


@pytest.mark.parametrize(
    ("write", "scale"),
    [
        (lambda number: f"${number:,.2f}", 1),
        (lambda number: f"(₹{-number:,.2f})" if number < 0 else f"₹{number:,.2f}", 1),
        (lambda number: f"-£{-number}" if number < 0 else f"£ {number}", 1),
        (lambda number: f"{-number}-" if number < 0 else f"{number}", 1),
        (lambda number: f"{number}".replace("-", "\u2212"), 1),
        (lambda number: f"{european(number)}\u00a0€", 1),
        (lambda number: f"{number}%", 0.01),
    ],
)
def test_amounts_give_the_model_of_plain_numbers(server, write, scale):
    plain = table([np.nan, *NUMBERS[1:] * scale])
    content = table(["NA", *map(write, NUMBERS[1:])]).to_csv(index=False)
    dataset = server.post("/datasets", files={"data": content}, status=201)["id"]
    job, peer = server.search(SPEC | {"dataset": dataset}), server.search(**form(plain, **SPEC))
    assert fold_scores(job, "r2")[0] == close(fold_scores(peer, "r2")[0])
    expected, (model, _) = (
        server.post(f"/search/{peer['id']}/predict", **form(plain))["y_pred"],
        downloaded(server, job),
    )
    for rows in (pd.read_csv(io.StringIO(content)), plain):
        assert server.post(f"/search/{job['id']}/predict", **form(rows))["y_pred"] == close(expected)
        assert list(model.predict(rows)) == close(expected)


def test_a_data_frame_that_pandas_left_as_text_is_searched_and_predicted(server):
    content = table([" ", *(f"{number:,}" for number in NUMBERS[1:])]).to_csv(index=False)
    frame = pd.read_csv(io.StringIO(content)).to_parquet()
    jobs = [server.search(**form(rows, **SPEC)) for rows in (content, frame)]
    replies = [server.post(f"/search/{job['id']}/predict", **form(rows)) for job in jobs for rows in (content, frame)]
    assert all(reply["y_pred"] == close(replies[0]["y_pred"]) for reply in replies)


def test_new_rows_in_another_spelling_are_refused(server):
    job = server.search(**form(table([f"${number:.2f}" for number in NUMBERS]), **SPEC))
    assert job["columns"][0]["detail"] == "Read from text: $1,200.5 is 1200.5."
    for cell in ("€5.00", "$5,5"):
        rows = [{"price": "$1"}, {"price": cell}]
        assert f'row 2: "{cell}"' in server.post(f"/search/{job['id']}/predict", {"X": rows}, 422)["detail"]
        with pytest.raises(ValueError, match="no number such as"):
            downloaded(server, job)[0].predict(pd.DataFrame(rows))


def test_a_separator_that_could_be_either_needs_decimal(server):
    content = "price;y\n" + "".join(f"1.{row:03} €;{row % 7}\n" for row in range(60))
    assert "Set decimal" in plan(server, content, status=422)["detail"]
    assert "€1.200,5 is 1200.5" in plan(server, content, "decimal=,")["columns"][0]["detail"]


@pytest.mark.parametrize("spec", [{}, {"treat": {"price": "number"}}])
def test_a_word_among_amounts_is_named(server, spec):
    content = table([*(f"${number}" for number in NUMBERS[1:]), "free"])
    assert "data row 60" in plan(server, content, status=422, **spec)["errors"][0]["detail"]
    assert treatments(plan(server, content, "na_values=free", **spec)) == {"price": "number"}


def test_a_bare_number_among_percentages_is_refused(server):
    assert "differ in their unit" in plan(server, table(["0.5", *(f"{n}%" for n in NUMBERS[1:])]), status=422)["detail"]


def test_a_target_may_be_an_amount_too(server):
    plain = table(NUMBERS).round(2)
    written = plain.assign(y=plain["y"].map("${:,.2f}".format))
    job, peer = (server.search(**form(rows, **SPEC)) for rows in (written, plain))
    assert fold_scores(job, "r2")[0] == close(fold_scores(peer, "r2")[0])
