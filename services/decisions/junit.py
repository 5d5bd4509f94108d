"""A gate's verdicts as JUnit XML."""

from xml.etree import ElementTree

from scorewell.schemas.base import Reply
from scorewell.services.decisions.reports import rule_text
from scorewell.services.evaluation.report import describe_rows
from scorewell.services.reports.sections import slice_name, span
from scorewell.services.wording import number, printable


def _check_text(check: Reply) -> str:
    where = f" in {slice_name(check['slice'])}" if "slice" in check else ""
    needed = f"; about {check['rows_needed']:,} rows would settle it" if check["rows_needed"] else ""
    return " ".join(
        [f"{number(check['value'])} ({span(check)}){where}{needed}.", *(n["message"] for n in check["notes"])]
    )


def gate_junit(reply: Reply) -> bytes:
    """A test case for each rule. An inconclusive one is an error, since CI shows a skipped test as green."""
    verdicts = [rule["verdict"] for rule in reply["rules"]]
    counts = {"tests": len(verdicts), "failures": verdicts.count("fail"), "errors": verdicts.count("inconclusive")}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {key: str(n) for key, n in counts.items()}, name="scorewell gate"
    )
    for rule in reply["rules"]:
        case = ElementTree.SubElement(suite, "testcase", classname="gate", name=rule_text(rule))
        if tag := {"fail": "failure", "inconclusive": "error"}.get(rule["verdict"]):
            ElementTree.SubElement(case, tag, type=rule["verdict"], message=printable(_check_text(rule)))
    rows = describe_rows(reply["models"][reply["candidate"]], reply)
    ElementTree.SubElement(suite, "system-out").text = printable(rows)
    xml: bytes = ElementTree.tostring(suites, "utf-8", xml_declaration=True)
    return xml
