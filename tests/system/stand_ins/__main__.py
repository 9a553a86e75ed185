"""python3 -m stand_ins VENDOR FOLDER BASE

Prints one line of JSON when it is ready, and serves until its standard input ends.
"""

import asyncio
import importlib
import json
import signal
import sys
from pathlib import Path

from stand_ins import control, linux
from stand_ins.machines import Machines
from support import host


async def serve(vendor, folder, base):
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()
    loop.add_reader(sys.stdin, lambda: (loop.remove_reader(sys.stdin), ended.set()))
    loop.add_signal_handler(signal.SIGTERM, ended.set)
    machines = Machines(folder, base)
    service = importlib.import_module(f"stand_ins.{vendor}").StandIn(folder, machines)
    try:
        await machines.open()
        await service.open()
        async with await control.listen(service, folder / "control"):
            print(json.dumps(service.description()), flush=True)
            await ended.wait()
    finally:
        await service.clear()
        await service.close()


if __name__ == "__main__":
    linux.make_mounts_private()
    host.adopt_orphans()
    asyncio.run(serve(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
