import io
import logging
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from scorewell.app.examples import FORECAST, OVER_TIME, RANKING
from scorewell.schemas.decisions import CurvesRequest
from scorewell.schemas.metrics import ClassificationRequest, RegressionRequest
from scorewell.services.plots import canvas
from scorewell.services.plotting import PLOT_REQUESTS
from tests.helpers import plain

RNG = np.random.default_rng(0)
NAMES = ["$x_$", "<b>", "_hidden", "欺诈"]
SCORES = RNG.dirichlet(np.ones(4), 80)
CLASSES = plain({"y_true": np.array(NAMES)[SCORES.argmax(1)], "y_score": SCORES, "labels": NAMES})
BODIES = {
    ClassificationRequest: CLASSES,
    CurvesRequest: CLASSES,
    PLOT_REQUESTS["over_time"]: next(iter(OVER_TIME.values())),
    PLOT_REQUESTS["ranking"]: next(iter(RANKING.values())),
    PLOT_REQUESTS["forecast"]: next(iter(FORECAST.values())),
    RegressionRequest: {"y_true": [1, 2, 4], "y_pred": [1, 3, 3]},
}


def texts(reply):
    assert (reply.status_code, reply.headers["content-type"]) == (200, "image/svg+xml"), reply.text
    return [node.text for node in ElementTree.fromstring(reply.content).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("kind", PLOT_REQUESTS)
def test_every_kind_is_drawn_the_same_each_time(server, kind):
    body = BODIES.get(PLOT_REQUESTS[kind], {"cv": {"strategy": "kfold"}, "n_samples": 20})
    first, second = (server.http.post(f"/plots/{kind}", json=body) for _ in range(2))
    assert len(texts(first)) > 5
    assert first.content == second.content
    image = Image.open(io.BytesIO(server.http.post(f"/plots/{kind}?format=png", json=body).content))
    assert image.format == "PNG"
    assert len(image.getcolors(2**24)) > 50


def test_labels_stay_text_and_the_legend_has_the_areas(server):
    assert set(NAMES) <= set(texts(server.http.post("/plots/confusion_matrix", json=CLASSES)))
    areas = [entry["roc_auc"] for entry in server.post("/metrics/classification", CLASSES)["per_class"]]
    legend = texts(server.http.post("/plots/roc", json=CLASSES))
    assert {f"{name} (AUC {area:.3f})" for name, area in zip(NAMES, areas, strict=True)} <= set(legend)
    assert sum("average (AUC" in text for text in legend) == 2


def test_several_models_share_a_plot_whose_legend_has_their_intervals(server):
    models = {name: {"y_score": SCORES[:, column]} for column, name in enumerate("ab")}
    body = plain({"y_true": SCORES[:, 0] + RNG.random(80) > 0.8, "models": models, "confidence": 0.9})
    legend = texts(server.http.post("/plots/roc", json=body))
    for name, bundle in server.post("/compare", body | {"metrics": ["roc_auc"]})["models"].items():
        auc, interval = bundle["metrics"]["roc_auc"], bundle["intervals"]["roc_auc"]
        assert f"{name} (AUC {auc:.3f}, 90% CI {interval['low']:.3f} to {interval['high']:.3f})" in legend


def test_a_control_character_does_not_break_the_svg(server):
    body = {"y_true": ["a\0", "b\n"], "y_pred": ["a\0", "b\n"], "normalize": "true"}
    assert {r"a\x00", "1.00"} <= set(texts(server.http.post("/plots/confusion_matrix", json=body)))


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("roc", {"y_true": np.arange(500) % 50, "y_score": RNG.random((500, 50))}),
        ("residuals", {"y_true": RNG.normal(size=200_000), "y_pred": np.zeros(200_000)}),
        ("splits", {"cv": {"strategy": "shuffle_split"}, "n_samples": 10**6}),
        ("confusion_matrix", {"y_true": np.eye(3, dtype=int), "y_pred": np.eye(3, dtype=int)}),
    ],
)
def test_large_inputs_give_small_pictures(server, kind, body):
    reply = server.http.post(f"/plots/{kind}", json=plain(body))
    assert len(texts(reply)) < 40
    assert len(reply.content) < 500_000


def test_a_plot_without_content_says_why(server):
    assert "single class" in server.post("/plots/roc", {"y_true": [1, 1], "y_score": [0.2, 0.4]}, 422)["detail"]
    models = {"fine": {"y_score": [0.2, 0.8]}, "raw": {"y_score": [2, 4]}}
    assert server.post("/plots/calibration", {"y_true": [0, 1], "models": models}, 422)["detail"].startswith(
        "/models/raw"
    )
    assert "probabilities" in server.post("/plots/calibration", {"y_true": [0, 1], "y_score": [2, 4]}, 422)["detail"]


def test_fonts_are_not_remarked_on_and_the_log_is_left_as_it_was(caplog):
    canvas.render(lambda figure: figure.suptitle("a", family="No Such Font"), "png")
    assert caplog.records == []
    assert not logging.getLogger("matplotlib.font_manager").disabled
