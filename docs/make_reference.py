"""Writes reference.md from the service's own tables. Run it with `make docs`."""

import json
from pathlib import Path

from scorewell.app.settings import Settings
from scorewell.services.catalog import catalog
from scorewell.services.limits import Limits

PAGE = Path(__file__).with_name("reference.md")


def table(title, intro, columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(
        [f"## {title}", "", *([intro, ""] if intro else []), *(f"| {' | '.join(cells)} |" for cells in lines)]
    )


def names(values):
    return ", ".join(f"`{value}`" for value in values)


def defaults(params):
    return names(f"{name}={json.dumps(value)}" for name, value in params.items())


def settings(fields):
    def default(value):
        return "" if value in (None, "") else f"{value:,}" if type(value) is int else f"`{str(value).lower()}`"

    return [[f"`{name}`", default(field.default), field.description] for name, field in fields.items()]


def direction(metric):
    if metric["best_at"]:
        return f"near {metric['best_at']}"
    return "higher" if metric["higher_is_better"] else "lower"


def reference():
    tables = catalog(Limits())
    metrics = [
        [
            f"`{m['name']}`" + " *" * bool(m["usual"]),
            ", ".join(m["tasks"]),
            m["needs"],
            direction(m),
            m["summary"],
            names(m["options"]),
        ]
        for m in tables["metrics"]
    ]
    splitters = [
        [f"`{s['name']}`", s["summary"], names(s["needs"]), defaults(s["params"])] for s in tables["splitters"]
    ]
    steps = [
        [f"`{s['name']}`", s["role"], defaults(s["params"])] for s in tables["estimators"] + tables["preprocessors"]
    ]
    others = {name: field for name, field in Settings.model_fields.items() if name not in Limits.model_fields}
    sections = [
        "# Reference\n\n`make docs` writes this page from the tables that `GET /catalog` serves.",
        table(
            "Metrics",
            "A star marks those that a bundle holds when `metrics` is left out. In a search, a metric that is better "
            "when lower also works with `neg_` in front, and is then negated.",
            ["Name", "Input", "Reads", "Better", "Meaning", "Options"],
            metrics,
        ),
        table("Splitters", "", ["Strategy", "Meaning", "Needs", "Parameters"], splitters),
        table("Estimators and preprocessors", "", ["Name", "Role", "Parameters"], steps),
        table("Note codes", "", ["Code", "Meaning"], [[f"`{n['code']}`", n["summary"]] for n in tables["note_codes"]]),
        table(
            "Settings",
            "Each is an environment variable: `port` is `SCOREWELL_PORT`.",
            ["Setting", "Default", "Meaning"],
            settings(others),
        ),
        table("Limits", "These are settings too.", ["Setting", "Default", "Limits"], settings(Limits.model_fields)),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
