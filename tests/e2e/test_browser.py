"""The pages and /docs in headless Chromium."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.e2e.layouts import FAULTS, REPORTS, SEARCHES, splits_page
from tests.helpers import ENDLESS, QUICK, plain, program
from tests.servers import Server

RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 2, 300)
SCORE = 1 / (1 + np.exp(RNG.normal(size=300) + 1 - 2 * TRUE))
HOSTILE = "</td></svg><img src=x onerror=alert(1)>"
ROWS = {"y_true": TRUE, "slices": {HOSTILE: np.array([HOSTILE, "中国"])[np.arange(300) % 2]}, "confidence": 0.95}
MODELS = {"models": {HOSTILE: {"y_score": SCORE}, "old": {"y_score": SCORE.round(1)}}, "baseline": "old"}
PAGES = {
    "/metrics/classification": (ROWS | {"y_score": SCORE, "target_names": [HOSTILE, "b"]}, "Binary classification", 4),
    "/metrics/regression": (ROWS | {"y_pred": SCORE}, "Regression", 2),
    "/compare": (ROWS | MODELS, "Model comparison", 3),
    "/gate": (ROWS | MODELS | {"rules": [{"metric": "recall", "min": 0.5, "per_slice": True}]}, "Release gate pass", 3),
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser"), args=arguments)


@pytest.fixture
def page(browser, server):
    page, foreign, errors = browser.new_page(), [], []
    page.on(
        "request", lambda request: request.url.startswith((server.url, "data:", "blob:")) or foreign.append(request.url)
    )
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(60_000)
    yield page
    page.close()
    assert (foreign, errors) == ([], [])


@pytest.mark.parametrize("path", PAGES)
def test_a_report_is_whole_fits_a_phone_and_keeps_labels_as_text(server, page, path):
    body, title, n_plots = PAGES[path]
    page.set_viewport_size({"width": 380, "height": 800})
    page.set_content(server.http.post(f"{path}?format=html", json=plain(body)).text)
    expect(page.locator("h1")).to_have_text(title)
    expect(page.locator("body")).to_contain_text(HOSTILE)
    assert (page.locator("figure > svg").count(), page.locator("img, script").count()) == (n_plots, 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def assert_readable(page, html, folder):
    """Leaves a screenshot of each width in the folder, for a look at a page that fails."""
    page.set_content(html)
    expect(page.locator("h1 + p")).to_contain_text(re.compile(r"\d \w+ (of|given) .*on \d{4}-\d\d-\d\d: .+\.$"))
    faults = {}
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        faults[width] = page.evaluate(FAULTS)
        page.screenshot(
            path=folder / f"{width}.png", full_page=True, clip={"x": 0, "y": 0, "width": width, "height": 4800}
        )
    assert faults == {390: [], 1280: []}


@pytest.mark.slow
@pytest.mark.parametrize("kind", REPORTS)
def test_no_text_of_a_report_overlaps_or_is_cut(server, page, kind, tmp_path):
    path, frame, request = REPORTS[kind]
    form = {"files": {"data": ("march.csv", frame.write_csv())}, "data": {"request": json.dumps(request)}}
    reply = server.http.post(f"{path}?format=html", **form)
    assert reply.status_code == 200, reply.text
    assert_readable(page, reply.text, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", SEARCHES)
def test_no_text_of_a_search_overlaps_or_is_cut(server, page, kind, tmp_path):
    job = server.finish(server.post("/search", plain(SEARCHES[kind]), 202))
    assert_readable(page, server.http.get(f"/search/{job['id']}?format=html").text, tmp_path)


def test_no_text_of_splits_overlaps_or_is_cut(page, tmp_path):
    assert_readable(page, splits_page(), tmp_path)


def test_the_check_of_a_layout_sees_each_kind_of_fault(page):
    page.set_content(
        '<p style="position: absolute; margin: 0">over</p><div>under</div><p style="font-size: 7px">tiny</p>'
        '<div style="width: 20px; overflow: auto">0.123456789</div>'
    )
    assert page.evaluate(FAULTS) == ["over overlaps under", "tiny is too small", "0.123456789 is cut"]


def test_a_live_page_keeps_its_place_outlasts_a_restart_and_says_when_it_is_deleted(server, page):
    path = f"/search/{server.post('/search', ENDLESS, 202)['id']}"
    page.set_viewport_size({"width": 390, "height": 300})
    page.goto(f"{server.url}{path}?format=html")
    expect(page.locator("body")).to_contain_text(f"POST {path}/cancel")
    with page.expect_event("load"):
        page.evaluate("scrollTo(0, 150)")
    assert page.evaluate("scrollY") == 150
    page.route("**/health", lambda route: route.abort())
    expect(page.locator("#offline")).to_be_visible(timeout=60_000)
    server.http.delete(path)
    page.unroute("**/health")
    expect(page.locator("h1")).to_have_text("No such search", timeout=60_000)
    assert server.http.get(f"{path}?format=html").json()["status"] == 404


def test_the_docs_show_a_report_and_a_plot(server, page):
    page.goto(f"{server.url}/docs")
    for path, media, name in (("/metrics/regression", "text/html", "report.html"), ("/plots/roc", None, "plot.svg")):
        operation = page.locator(f'.opblock:has([data-path="{path}"])')
        operation.locator(".opblock-summary-control").dispatch_event("click")
        expect(operation.locator("textarea")).to_contain_text("y_true", timeout=60_000)
        if media:
            operation.get_by_label("Media Type").first.select_option(media)
        # The page still moves while the operation above loads its preview, so a real click could miss.
        operation.locator("button.execute").dispatch_event("click")
        with page.expect_download() as download:
            operation.get_by_text(f"Download {name}").dispatch_event("click")
        assert download.value.suggested_filename == name
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Regression")
    assert page.get_by_alt_text("plot.svg").evaluate("image => image.naturalWidth") > 300


def test_a_search_page_goes_from_progress_to_the_leaderboard(server, page):
    job = server.post("/search", ENDLESS | {"param_grid": [{"n_estimators": [1, 2]}, {"max_depth": [2]}]}, 202)
    page.goto(f"{server.url}/search/{job['id']}?format=html")
    expect(page.locator("progress")).to_have_attribute("value", "10", timeout=60_000)
    server.post(f"/search/{job['id']}/cancel")
    expect(page.locator("h1")).to_contain_text("cancelled", timeout=60_000)
    assert (page.locator(".lead tbody tr").count(), page.locator("figure").count()) == (2, 1)


def test_execute_succeeds_on_every_operation(server, page):
    page.goto(f"{server.url}/docs")
    ids, operations = {}, page.locator(".opblock")
    expect(operations).to_have_count(sum(map(len, server.get("/openapi.json")["paths"].values())))
    for operation in sorted(operations.all(), key=lambda each: "opblock-delete" in each.get_attribute("class")):
        operation.locator(".opblock-summary-control").dispatch_event("click")
        execute = operation.locator("button.execute")
        execute.wait_for()
        path = operation.locator(".opblock-summary-path").get_attribute("data-path")
        if "{id}" in path:
            operation.get_by_placeholder("id", exact=True).fill(ids[path.split("/")[1]])
            # Swagger UI takes the value when the field loses the focus.
            execute.focus()
        with page.expect_response(re.compile(re.escape(path).replace(r"\{id\}", r"\w+"))) as caught:
            execute.click()
        assert caught.value.ok, (path, caught.value.text())
        if caught.value.status in (201, 202):
            ids[path[1:]] = (server.finish(caught.value.json()) if path == "/search" else caught.value.json())["id"]
        # Swagger UI draws every open operation anew at each click.
        operation.locator(".opblock-summary-control").dispatch_event("click")


def test_the_file_form(server, page):
    page.goto(f"{server.url}/docs")
    operation = page.locator(".opblock").first
    operation.locator(".opblock-summary-control").dispatch_event("click")
    operation.get_by_label("Request content type").select_option("multipart/form-data")
    operation.locator("input[type=file]").set_input_files(
        {"name": "p.csv", "mimeType": "text/csv", "buffer": b"y_true,y_pred\n1,1\n0,1\n"}
    )
    with page.expect_response(re.compile("/metrics/classification")) as caught:
        operation.locator("button.execute").click()
    assert caught.value.json()["metrics"]["accuracy"] == 0.5


def test_a_key_given_as_a_pages_password_opens_nothing_else(browser, tmp_path):
    with Server(tmp_path, workers=1, api_keys="secret") as server:
        path = f"/search/{server.post('/search', QUICK, 202, headers={'Authorization': 'Bearer secret'})['id']}"
        page = browser.new_page()
        assert page.goto(f"{server.url.replace('//', '//anyone:secret@')}{path}?format=html").status == 200
        page.goto(f"{server.url}/docs")
        for asked in (path, f"{path}/model", "/search/", f"{path}?format=html"):
            assert page.evaluate("path => fetch(path).then(reply => reply.status)", asked) == 401
        page.close()
