"""The Python client, the command line and the pictures."""

import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import httpx
import polars as pl

from benchmarks import data
from benchmarks.timing import duration, hand_written, heading, ratio_row, row, scorewell, seconds, side_by_side
from tests.servers import BIN, ROOT

sys.path.insert(0, str(ROOT / "client"))

from scorewell_client import Client

SCRIPT = """
import sys, pandas
from sklearn import metrics
rows = pandas.read_csv(sys.argv[1])
print(metrics.classification_report(rows.y_true, rows.y_pred), metrics.confusion_matrix(rows.y_true, rows.y_pred))
for name in ("roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss"):
    print(getattr(metrics, name)(rows.y_true, rows.y_score))
"""


def command(*arguments):
    return partial(subprocess.run, arguments, check=True, stdout=subprocess.DEVNULL)


def main():
    heading("From Python and the shell", "Binary bundle", "Scorewell", "Peer", "Ratio")
    with scorewell() as server, hand_written() as peer, Client(server.url) as client, httpx.Client(timeout=60) as http:

        def by_hand(rows):
            return http.post(f"{peer.url}/binary", json={name: array.tolist() for name, array in rows.items()}).json()

        for n, rounds, calls in ((100, 5, 20), (10_000, 5, 10), (1_000_000, 3, 1)):
            rows = data.binary(n)
            assert abs(client.classification(**rows)["metrics"]["f1"] - by_hand(rows)["metrics"]["f1"]) < 1e-9
            timing = side_by_side(partial(client.classification, **rows), partial(by_hand, rows), rounds, calls)
            ratio_row(f"The client, {n:,} rows of numpy; httpx to the hand-written service", timing)
        with tempfile.TemporaryDirectory() as folder:
            for n in (100, 1_000_000):
                pl.DataFrame(data.binary(n)).write_csv(path := Path(folder, "rows.csv"))
                ours, theirs = (
                    command(BIN / "scorewell", "evaluate", "classification", path),
                    command(sys.executable, "-c", SCRIPT, path),
                )
                ratio_row(f"`scorewell evaluate`, {n:,} rows of CSV; a pandas script", side_by_side(ours, theirs, 3))

        heading("Without a peer", "What", "Time")
        large = data.binary(1_000_000)
        for name, work in (
            ("`scorewell --help`", command(BIN / "scorewell", "--help")),
            ("ROC plot as PNG, 1,000,000 rows", partial(client.plot, "roc", "png", **large)),
            (
                "Residual plot as PNG, 1,000,000 rows",
                partial(client.plot, "residuals", "png", **data.regression(1_000_000)),
            ),
            ("HTML report, 1,000,000 rows", partial(client.report, "/metrics/classification", **large)),
        ):
            row(name, duration(statistics.median(seconds(work) for _ in range(3))))
