"""Measures berth against its peers, interleaved in the same run, with the default hardening.

  create     HTTP create and a first `true`, cold and pooled, against a whole `bwrap --unshare-all`
  run        `berth run -- true`, against `runc run` with the same limits (needs root)
  exec       `true` in a running sandbox over HTTP, against spawning it on the host
  churn      create, exec and destroy by 50 clients, against as many `runc run` (needs root)
  docker     a create against `docker run`, and `berth exec` against `docker exec` (needs root)
  kubernetes create and a first `true`, and `berth exec`, against `kubectl` (needs root)
  e2b        the E2B SDK's create and a first `true`, against a hardened `docker run` (needs root)
  vm         a VM's create and a first `true`, against a bare QEMU boot of its kernel
  egress     a download in a sandbox, against the same on the host's loopback (needs root)
  crowd      1,000 running sandboxes: memory, idle time, a restart, and the next one (needs root)
  capacity   what berthd spends on 1,000 native sandboxes, and on 100 pods (needs root)
  console    the console's list with 1,000 running sandboxes, against the same with 30
  wake       a command's result from paused and from stopped, against exec and create (needs root)
  fork       snapshots of a node_modules, and forks of one against create
  reopen     a new sandbox on a node_modules that the host has seen, against create (needs root)
  deploy     `berth deploy` of an unchanged context, against `sha256sum` of its files
  transfer   1 GiB in and out with `berth cp` and `berth exec -i`, against a plain pipe
  workspace  commits and hydration of a node_modules, against tar+zstd, restic and git
  s3         hydration of that node_modules from S3 with no cache, against the local store
  many       commits of ten times those files (needs 8 GiB of memory)
  large      commits of a 2 GiB file (needs 8 GiB of memory)

BERTH_BUILD names a folder with bin/ and libexec/ to measure in place of a new build. Files go
under TMPDIR, or /var/tmp. npm installs the node_modules once, under ~/.cache/berth-bench. A
missed reach is reported, and does not change the exit code.
"""

import argparse
import dataclasses
import json
import os
import platform
from pathlib import Path
from typing import Any

from . import (capacity, chart, churn, console, crowd, deploy, docker, e2b, egress, kubernetes,
               latency, lifecycle, process, s3, scale, transfer, vm, workspace)
from .broker import running_broker
from .measure import Result, Unavailable

BENCHMARKS = {
    "create": latency.create,
    "run": latency.run,
    "exec": latency.execute,
    "churn": churn.churn,
    "docker": docker.execute,
    "kubernetes": kubernetes.against_kubectl,
    "e2b": e2b.create,
    "vm": vm.create,
    "egress": egress.download,
    "crowd": crowd.crowd,
    "capacity": capacity.capacity,
    "console": console.long_list,
    "wake": lifecycle.wake,
    "fork": lifecycle.fork,
    "reopen": lifecycle.reopen,
    "deploy": deploy.unchanged,
    "transfer": transfer.transfer,
    "workspace": workspace.workspace,
    "s3": s3.hydrate,
    "many": scale.many_files,
    "large": scale.large_file,
}


def describe_host() -> dict[str, Any]:
    with running_broker() as broker:
        sandbox = broker.create()
    return {
        "processor": process.proc_field("cpuinfo", "model name") or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memoryGib": round(process.proc_mib("meminfo", "MemTotal") / 1024, 1),
        "kernel": platform.release(),
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "cgroups": "v2" if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else "v1",
        "uid": os.geteuid(),
        "load": round(os.getloadavg()[0], 2),
        # These show whether the sandboxes measured really had their limits.
        "sandbox": {key: sandbox[key] for key in ("provider", "settings", "notes")},
    }


def print_host(host: dict[str, Any]) -> None:
    print("{processor}, {cores} cores, {memoryGib} GiB, load {load}\n"
          "{system}, Linux {kernel}, cgroup {cgroups}, uid {uid}".format(**host))
    print(f"Sandboxes: {json.dumps(host['sandbox'])}", flush=True)


def print_result(result: Result) -> None:
    line = f"{result.measure:<50} {result.value:7.3f} {result.unit:<3}"
    if result.reach is not None:
        reach = f"{result.reach:.3g} {result.unit}"
        line += f"   at most {reach:<8} {'met' if result.met else 'MISSED'}"
    print(line.rstrip(), flush=True)
    for timing in result.timings:
        print(f"  {timing.name:<22} median {timing.median_ms:8.2f} ms   "
              f"p99 {timing.p99_ms:8.2f} ms   n={timing.samples}", flush=True)


def as_json(result: Result) -> dict[str, Any]:
    timings = [{"name": timing.name, "samples": timing.samples,
                "medianMs": timing.median_ms, "p99Ms": timing.p99_ms} for timing in result.timings]
    return {**dataclasses.asdict(result),
            "measure": result.measure.strip(), "met": result.met, "timings": timings}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all of them")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--quick", action="store_true", help="few samples and small sizes")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the comparisons")
    options = parser.parse_intermixed_args()
    for name in options.names:
        if name not in BENCHMARKS:
            parser.error(f"unknown benchmark '{name}'; choose from {', '.join(BENCHMARKS)}")

    report: dict[str, Any] = {"host": describe_host(), "results": {}, "skipped": {}}
    if not options.json:
        print_host(report["host"])
    measured: list[Result] = []
    for name in options.names or BENCHMARKS:
        try:
            results = BENCHMARKS[name](options.quick)
        except Unavailable as reason:
            report["skipped"][name] = str(reason)
            if not options.json:
                print(f"\n{name} was skipped: {reason}")
            continue
        measured += results
        report["results"][name] = [as_json(result) for result in results]
        if not options.json:
            print()
            for result in results:
                print_result(result)
    if options.json:
        print(json.dumps(report, indent=2))
    if options.chart:
        options.chart.write_text(chart.draw(measured))


if __name__ == "__main__":
    main()
