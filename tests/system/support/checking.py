"""Reading the report of `berth check`."""

import json

LIMITS = {"cpu", "memory", "processes"}


def check(berth, *options, wrapper=()):
    """The report, once its `ok` and the exit code are seen to agree with its verdicts."""
    result = berth.host_command([*wrapper, berth.program, "check", "--json", *options])
    assert result.returncode in (0, 1), result.stderr
    report = json.loads(result.stdout)
    for each in report["checks"]:
        print(*each.values())
    assert report["ok"] == (result.returncode == 0) == (not_held(report) == {}), report
    return report


def row(report, name):
    return next(each for each in report["checks"] if each["name"] == name)


def not_held(report):
    return {each["name"]: each["verdict"] for each in report["checks"]
            if each["verdict"] not in ("held", "noted")}


def failures(*names):
    return dict.fromkeys(names, "failed")
