"""A result as JUnit XML, which CI servers show as a list of tests."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evenhand.phrases import printable
from evenhand.report.gate import checks, usual_gate
from evenhand.report.result import Gate, Result


def to_junit(result: Result, gate: Gate | None = None) -> bytes:
    """One suite, which has a failure exactly when `--fail-on` with this gate does not exit 0."""
    gate = gate or usual_gate(result)
    tests, title = checks(result, gate), f"evenhand.{result.kind}"
    states = Counter(test.state for test in tests)
    counts = {"tests": len(tests), "failures": states["failed"], "errors": 0}
    root = Element("testsuites")
    suite = _add(root, "testsuite", name=title, **counts, skipped=states["skipped"], time=0)
    suite.set("timestamp", f"{result.manifest.finished:%Y-%m-%dT%H:%M:%S}")
    _add(SubElement(suite, "properties"), "property", name="fail_on", value=gate)
    seen: Counter[tuple[str, str]] = Counter()
    for test in tests:
        # Servers keep only one of the tests that share a name.
        seen[test.outcome, test.name] += 1
        name = test.name + (f" ({n})" if (n := seen[test.outcome, test.name]) > 1 else "")
        group = f"{title}.{test.outcome}".removesuffix(".")
        case = _add(suite, "testcase", classname=group, name=name, time=0)
        lead = test.message.partition("\n")[0]
        if test.state == "failed":
            _add(case, "failure", test.message, type=test.word, message=lead)
        elif test.state == "skipped":
            _add(case, "skipped", test.message, message=lead)
        else:
            _add(case, "system-out", test.message)
    _add(suite, "system-err", "\n".join([*result.document().notices, *result.warnings]))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add(parent: Element, tag: str, text: str = "", /, **attributes: object) -> Element:
    child = SubElement(parent, tag, {key: _legal(str(item)) for key, item in attributes.items()})
    child.text = "\n".join(map(_legal, text.split("\n")))
    return child


def _legal(text: str) -> str:
    """XML 1.0 has no escape for most control characters, nor for U+FFFE and U+FFFF."""
    return re.sub("[\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], printable(text))
