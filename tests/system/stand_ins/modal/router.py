"""The methods of the command router, each under its name in snake case."""

import asyncio
import uuid

from stand_ins.modal import rules
from stand_ins.modal.commands import DISCARD, INTO_STDOUT, PIPE, Command
from stand_ins.modal.rules import Code, Refusal, require
from stand_ins.modal.vm import Vm


def check_uuid(text, field):
    try:
        uuid.UUID(text)
    except ValueError:
        raise Refusal(Code.INVALID_ARGUMENT, f"{field} must be a UUID") from None


class Router:
    NAME = "modal.task_command_router.TaskCommandRouter"
    REPLAYED = set()  # It ignores x-idempotency-key; ids and offsets do that job.

    def __init__(self, vendor):
        self._vendor = vendor

    def authenticate(self, method, request, metadata):
        target = request.start if method == "TaskExecStdinWriteStream" else request
        self._vendor.account.tokens.check_router(target.task_id, metadata)

    def _sandbox(self, request):
        for sandbox in self._vendor.account.alive():
            if sandbox.task_id == request.task_id and sandbox.is_running:
                sandbox.note_use()
                return sandbox
        raise Refusal(Code.NOT_FOUND, f"Task {request.task_id} has already shut down")

    async def _command(self, request):
        commands = self._sandbox(request).commands
        require(request.exec_id in commands, f"Exec {request.exec_id} not found", Code.NOT_FOUND)
        return await asyncio.shield(commands[request.exec_id])

    async def _once(self, tasks, key, work):
        if key not in tasks:
            tasks[key] = asyncio.create_task(work())
        return await asyncio.shield(tasks[key])

    async def task_exec_start(self, request):
        sandbox = self._sandbox(request)
        check_uuid(request.exec_id, "exec_id")
        require(request.command_args, "command_args is required")
        rules.check_command(request.command_args, request)
        require(request.stdout_config in (DISCARD, PIPE), "Invalid stdout_config")
        require(request.stderr_config in (DISCARD, PIPE, INTO_STDOUT), "Invalid stderr_config")
        require(not request.pty_info.enabled, "The stand-in has no terminals", Code.UNIMPLEMENTED)
        env = rules.variables_of(request.secret_sources, request.env)

        async def start():
            try:
                process = await sandbox.machine.exec(
                    list(request.command_args), env=env, cwd=request.workdir or sandbox.workdir)
            except OSError as error:
                raise Refusal(Code.FAILED_PRECONDITION, f"Failed to start: {error}") from None
            deadline = request.timeout_secs and self._vendor.now() + request.timeout_secs
            return Command(process, request, deadline, self._vendor.folder)

        await self._once(sandbox.commands, request.exec_id, start)
        return {}

    async def task_exec_stdio_read(self, request):
        command = await self._command(request)
        require(request.file_descriptor in (0, 1), "Invalid file_descriptor")
        output = command.outputs[request.file_descriptor]
        require(output, "That descriptor is not piped", Code.FAILED_PRECONDITION)
        async for data in output.read_from(request.offset):
            yield {"data": data}

    async def task_exec_stdin_write(self, request):
        command = await self._command(request)
        await command.write(request.offset, request.data)
        if request.eof:
            command.close_input()
        return {}

    async def task_exec_stdin_write_stream(self, first, rest):
        command = await self._command(first.start)
        offset = first.start.offset
        async for part in rest:
            if part.HasField("end"):
                await command.write(offset, b"")
                command.close_input()
                break
            require(part.HasField("data"), "Only data and end may follow start")
            await command.write(offset, part.data)
            offset += len(part.data)
        return {}

    async def task_exec_stdin_status(self, request):
        command = await self._command(request)
        return {"num_bytes_written": command.written, "closed": command.input_is_closed}

    async def task_exec_wait(self, request):
        command = await self._command(request)
        await command.ended.wait()
        require(command.exit, "Connection lost", Code.UNAVAILABLE)
        return command.exit

    async def task_exec_poll(self, request):
        return (await self._command(request)).exit or {}

    async def task_snapshot_filesystem(self, request):
        sandbox = self._sandbox(request)
        check_uuid(request.snapshot_id, "snapshot_id")
        require(request.ttl_seconds > 0 or request.ttl_seconds == -1,
                "ttl_seconds is required: positive, or -1 for no expiry")
        require(not isinstance(sandbox.machine, Vm), "The stand-in cannot snapshot a real VM",
                Code.UNIMPLEMENTED)
        images = self._vendor.account.images
        image = await self._once(sandbox.snapshots, request.snapshot_id,
                                 lambda: images.snapshot(sandbox, request.ttl_seconds))
        return {"image_id": image.id}

    async def task_set_network_access(self, request):
        sandbox = self._sandbox(request)
        require(request.network_access.network_access_type == rules.ALLOWLIST,
                "network_access must be an allowlist")
        internet = rules.reaches_internet(request.network_access)
        require(sandbox.request.definition.network_access.network_access_type == rules.ALLOWLIST,
                "The Sandbox was not created with an allowlist", Code.FAILED_PRECONDITION)
        await sandbox.machine.set_internet(internet)
        sandbox.internet = internet
        return {}
