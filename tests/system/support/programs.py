"""Where the programs under test are."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("BERTH_BUILD") or REPOSITORY / "build/release").resolve()

BERTH = BUILD / "bin/berth"
BERTHD = BUILD / "bin/berthd"
GUEST = BUILD / "bin/berth-guest"
LAUNCHER = BUILD / "libexec/berth/berth-launcher"
ALL = (BERTH, BERTHD, GUEST, LAUNCHER, LAUNCHER.with_name("berth-tls"),
       LAUNCHER.with_name("berth-probe"), LAUNCHER.with_name("berth-init"))

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
