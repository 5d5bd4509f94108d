"""A real kernel, and its output in a real browser."""

import sys

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec
from playwright.sync_api import expect, sync_playwright

from tests.helpers import QUICK, program

pytestmark = pytest.mark.slow
HOSTILE = '"></iframe><img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")

    class ThisPython(KernelManager):
        kernel_spec = KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])

    manager = ThisPython(transport="ipc", ip=str(folder / "socket"), connection_file=str(folder / "kernel.json"))
    manager.start_kernel(cwd=folder)
    kernel = manager.client()
    kernel.start_channels()
    try:
        kernel.wait_for_ready(60)
        run(kernel, f"import scorewell; QUICK = {QUICK}; y = QUICK['y']; scores = [row[0] for row in QUICK['X']]")
        run(
            kernel,
            f"result = scorewell.classification(y, y_score=scores, threshold=0, target_names=[{HOSTILE!r}, 'b'])",
        )
        yield kernel
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel()


def run(kernel, code):
    """What a cell shows, each output by its media type."""
    messages = []
    reply = kernel.execute_interactive(code, output_hook=messages.append, timeout=120)
    assert reply["content"]["status"] == "ok", reply["content"]
    assert [message["content"] for message in messages if message["msg_type"] == "stream"] == []
    return [message["content"]["data"] for message in messages if "data" in message["content"]]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("scorewell.class", "classification"),
        ("scorewell.classification(y, metr", "metrics="),
        ("scorewell.search(param_g", "param_grid="),
        ("scorewell.Client.gate(rul", "rules="),
        ("result['per_", "per_class"),
        ("result.to_f", "to_frame"),
    ],
)
def test_completion(kernel, typed, expected):
    matches = kernel.complete(typed, reply=True, timeout=60)["content"]["matches"]
    assert any(match.endswith(expected) for match in matches), matches


def test_a_plot_shows_inline(kernel):
    (shown,) = run(kernel, "result.plot()")
    assert "ROC" in shown["image/svg+xml"]


def test_a_search_shows_a_bar_and_then_its_report(kernel):
    *bars, cleared, shown = run(kernel, "scorewell.search(**QUICK)")
    assert '<progress value="5" max="5"' in bars[-1]["text/html"]
    assert cleared["text/html"] == ""
    assert "Leaderboard" in shown["text/html"]


def test_the_report_keeps_to_its_own_frame(kernel, tmp_path):
    (shown,) = run(kernel, "result")
    assert len(shown["text/plain"].splitlines()) < 36
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium-browser"), args=arguments)
        page = browser.new_page()
        page.set_content("<h1>Notebook</h1><div id=output></div>")
        style = "() => ['body', 'h1'].map(tag => getComputedStyle(document.querySelector(tag)).font)"
        before = page.evaluate(style)
        # As Jupyter does it.
        page.evaluate("html => document.querySelector('#output').innerHTML = html", shown["text/html"])
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_have_text("Binary classification")
        expect(report.locator("td", has_text=HOSTILE).first).to_be_visible()
        page.wait_for_function(
            "() => { const frame = document.querySelector('iframe');"
            "return frame.clientHeight >= frame.contentDocument.documentElement.offsetHeight }"
        )
        assert page.evaluate(style) == before
        assert page.locator("img").count() == 0
        page.screenshot(path=tmp_path / "notebook.png", full_page=True)
