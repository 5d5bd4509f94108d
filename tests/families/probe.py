"""What the tests ask of a process whose table of families has one more entry."""

from scorewell.services.families.table import FAMILIES


def add_entry():
    FAMILIES["arrivals"] = "tests.families.arrivals"


# The functions below import the service themselves, since that reads the table.


def reply(name, body):
    from scorewell.services.errors import Invalid
    from tests.helpers import call

    try:
        return call(name, body)
    except Invalid as refusal:
        return refusal.detail


def report(name, body, wanted):
    from tests.helpers import answer

    return answer(name, body).render(wanted)


def tables():
    from scorewell.services.catalog import NAME_TABLES, catalog
    from scorewell.services.limits import Limits
    from scorewell.services.plotting import PLOT_REQUESTS

    return catalog(Limits())["metrics"], NAME_TABLES, list(PLOT_REQUESTS)


def command_line_kind(words):
    from scorewell.app.cli.arguments import parser

    return parser().parse_args(words).kind
