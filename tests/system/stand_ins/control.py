"""The tests' controls: on a Unix socket, a line of JSON each way for each connection."""

import asyncio
import base64
import dataclasses
import json
import traceback

from stand_ins.service import settled


def _operations(service):
    async def run(id, argv):
        pids = [each["pid"] for each in await settled(service.sandboxes()) if each["id"] == id]
        machines = [each for each in service.machines.all if each.pid and each.pid in pids]
        if not machines:
            raise LookupError(f"{id} has no running machine")
        status, *outputs = await machines[0].run(argv, user="root")
        return [status, *(base64.b64encode(each).decode() for each in outputs)]

    def change_settings(changes):
        if unknown := changes.keys() - service.settings.keys():
            raise LookupError(f"no such settings: {unknown}")
        service.settings.update(changes)

    async def reset():
        await service.clear()
        crashes, service.crashes = service.crashes, []
        return crashes

    return {
        "sandboxes": service.sandboxes, "artifacts": service.artifacts, "act": service.act,
        "advance": service.advance, "cut_streams": service.cut_streams, "run": run,
        "set": change_settings, "reset": reset, "requests": lambda: service.journal,
        "fault": lambda fields: service.faults.add(**fields),
        "pending_faults": lambda: [dataclasses.asdict(each) for each in service.faults.pending],
        "clear_faults": service.faults.pending.clear,
    }


async def listen(service, path):
    operations = _operations(service)

    async def serve(reader, writer):
        try:
            name, *arguments = json.loads(await reader.readline())
            reply = json.dumps({"result": await settled(operations[name](*arguments))})
        except Exception:
            reply = json.dumps({"error": traceback.format_exc()})
        writer.write(reply.encode())
        writer.close()

    return await asyncio.start_unix_server(serve, path, limit=1 << 24)
