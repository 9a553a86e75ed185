"""Usage: tally.py REPORTS SUITE=EXIT_CODE...

Adds up the JUnit files in REPORTS/SUITE/, prints the totals, and fails if any test did.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def verdict(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") == "notrun" else "passed"


def main(reports: str, *outcomes: str) -> int:
    total: Counter[str] = Counter()
    for outcome in outcomes:
        suite, exit_code = outcome.split("=")
        counts = Counter(
            verdict(case)
            for report in Path(reports, suite).glob("*.xml")
            for case in ElementTree.parse(report).iter("testcase")
        )
        # A failed build or a crash leaves no report of itself.
        if exit_code != "0" and not counts["failed"]:
            counts["failed"] = 1
        if counts["failed"]:
            print(f"The {suite} suite failed.")
        total += counts
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
