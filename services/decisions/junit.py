"""A gate's verdicts as JUnit XML."""

from xml.etree import ElementTree

from scorewell.services.decisions.gate import GateFindings
from scorewell.services.decisions.reports import check_figures, gap_ends, rule_text
from scorewell.services.decisions.rules import Check, CheckedRule
from scorewell.services.evaluation.report import describe_rows
from scorewell.services.wording import printable

_TAGS = {"fail": "failure", "inconclusive": "error"}


def _check_text(rule: CheckedRule, check: Check) -> str:
    where = gap_ends(check) if check.slice is None else f" in {check.slice.title}"
    needed = f"; about {check.rows_needed:,} rows would settle it" if check.rows_needed else ""
    value, interval = check_figures(rule, check)
    figures = f"{value} ({interval}){where}{needed}."
    return " ".join([figures, *(note.message for note in check.notes)])


def gate_junit(findings: GateFindings) -> bytes:
    """A test case for each rule. An inconclusive one is an error, since CI shows a skipped test as green."""
    verdicts = [each.check.verdict for each in findings.rules]
    counts = {"tests": len(verdicts), "failures": verdicts.count("fail"), "errors": verdicts.count("inconclusive")}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {key: str(n) for key, n in counts.items()}, name="scorewell gate"
    )
    for each in findings.rules:
        case = ElementTree.SubElement(suite, "testcase", classname="gate", name=printable(rule_text(each)))
        if tag := _TAGS.get(each.check.verdict):
            ElementTree.SubElement(
                case, tag, type=each.check.verdict, message=printable(_check_text(each.rule, each.check))
            )
    ElementTree.SubElement(suite, "system-out").text = printable(describe_rows(findings.first, findings.settings))
    xml: bytes = ElementTree.tostring(suites, "utf-8", xml_declaration=True)
    return xml
