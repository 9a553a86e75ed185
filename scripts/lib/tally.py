"""Usage: tally.py REPORTS SUITE=OUTCOME...

Adds up the JUnit files in REPORTS/SUITE/, prints the totals, and fails if any test did.
An outcome is an exit code, or the reason why the suite was skipped.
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
    skipped_suites = 0
    for each in outcomes:
        suite, outcome = each.split("=")
        if not outcome.isdigit():
            print(f"The {suite} suite was skipped: {outcome}.")
            skipped_suites += 1
            continue
        counts = Counter(
            verdict(case)
            for report in Path(reports, suite).glob("*.xml")
            for case in ElementTree.parse(report).iter("testcase")
        )
        # A failed build or a crash leaves no report of itself.
        if outcome != "0" and not counts["failed"]:
            counts["failed"] = 1
        if counts["failed"]:
            print(f"The {suite} suite failed.")
        total += counts
    if skipped_suites:
        print(f"{skipped_suites} of {len(outcomes)} suites did not run.")
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
