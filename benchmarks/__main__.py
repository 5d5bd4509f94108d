"""`make bench`, or `make bench ARGS="metrics search"` for some parts. Prints Markdown tables."""

import importlib
import os
import platform
import sys

import sklearn

PARTS = (
    "metrics",
    "in_process",
    "reading",
    "appends",
    "resources",
    "processes",
    "production",
    "bounds",
    "search",
    "racing",
    "honesty",
    "auto",
    "uncertainty",
    "coverage",
    "slices",
    "ranking",
    "ranking_coverage",
    "forecast",
    "forecast_coverage",
    "interfaces",
    "cluster",
    "soak",
)

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"Unknown part {', '.join(unknown)}. Choose from: {', '.join(PARTS)}.")
print(f"{os.cpu_count()} cores, Python {platform.python_version()}, scikit-learn {sklearn.__version__}")
for part in sys.argv[1:] or PARTS:
    importlib.import_module(f"benchmarks.{part}").main()
