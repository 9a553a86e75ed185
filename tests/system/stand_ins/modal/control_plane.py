"""The methods of modal.client.ModalClient, each under its name in snake case."""

from stand_ins.modal import rules, schema
from stand_ins.modal.images import BUILDER_VERSION
from stand_ins.modal.rules import Code, Refusal, new_id, require, wait_at_most
from stand_ins.modal.sandbox import Sandbox, check_definition
from stand_ins.modal.tokens import CONTROL_PLANE

LOOK_UP, CREATE_IF_MISSING = 0, 1
UNKNOWN_STATUS = 99


class ControlPlane:
    NAME = "modal.client.ModalClient"
    # The reply to these is kept by x-idempotency-key.
    REPLAYED = {"SandboxCreateV2", "ImageGetOrCreate", "ImageDelete"}

    def __init__(self, vendor, router_url):
        self._vendor = vendor
        self._router_url = router_url

    @property
    def _account(self):
        return self._vendor.account

    def authenticate(self, method, _, metadata):
        self._account.tokens.check_control_plane(method, metadata)

    async def auth_token_get(self, _):
        return {"token": self._account.tokens.issue(CONTROL_PLANE)}

    async def app_get_or_create(self, request):
        rules.check_environment(request.environment_name)
        rules.check_name(request.app_name, "App")
        require(request.object_creation_type in (LOOK_UP, CREATE_IF_MISSING),
                "Unsupported object creation type")
        if request.object_creation_type == CREATE_IF_MISSING:
            self._account.apps.setdefault(request.app_name, new_id("ap"))
        return {"app_id": self._app_named(request.app_name)}

    def _app_named(self, name):
        require(name in self._account.apps, f"App '{name}' not found", Code.NOT_FOUND)
        return self._account.apps[name]

    def _check_app(self, app_id):
        require(app_id, "app_id is required")
        require(app_id in self._account.apps.values(), f"App {app_id} not found", Code.NOT_FOUND)

    async def environment_get_or_create(self, request):
        rules.check_environment(request.deployment_name)
        settings = {"image_builder_version": BUILDER_VERSION}
        return {"environment_id": "en-" + "0" * 22,
                "metadata": {"name": rules.ENVIRONMENT, "settings": settings}}

    async def image_get_or_create(self, request):
        self._check_app(request.app_id)
        image = self._account.images.get_or_create(request)
        return {"image_id": image.id, "result": image.result or {"status": schema.UNFINISHED}}

    async def image_join_streaming(self, request):
        """A stream can end before the build does, and must then be opened again."""
        image = self._account.images.find(request.image_id)
        require(not request.last_entry_id or request.last_entry_id.isdecimal(), "Invalid entry id")
        sent = int(request.last_entry_id or 0)
        if len(image.log) <= sent and not image.result:
            await wait_at_most(request.timeout, image.changed.wait())
        lines, result = image.log[sent:], image.result
        if lines:
            yield {"task_logs": [{"data": line} for line in lines],
                   "entry_id": str(sent + len(lines))}
        if result:
            yield {"result": result, "eof": True}

    async def image_from_id(self, request):
        return {"image_id": self._account.images.find(request.image_id).id}

    async def image_delete(self, request):
        self._account.images.find(request.image_id, Code.FAILED_PRECONDITION)
        del self._account.images.by_id[request.image_id]
        return {}

    async def sandbox_create_v2(self, request):
        account, definition = self._account, request.definition
        self._check_app(request.app_id)
        require(definition.image_id, "image_id is required")
        require(all(each.tag_name for each in request.tags), "A tag needs a name")
        check_definition(definition)
        image = account.images.find_built(definition.image_id)
        require(not self._alive_with_name(request.app_id, definition.name),
                f"A Sandbox named '{definition.name}' already exists", Code.ALREADY_EXISTS)

        sandbox = Sandbox(self._vendor, request, image, self._vendor.now())
        account.sandboxes[sandbox.id] = sandbox
        is_slow = self._vendor.settings["slow_start"]
        self._vendor.spawn(sandbox.start(is_slow))
        if not is_slow:
            await sandbox.scheduled.wait()
        if not sandbox.is_running:
            return {"sandbox_id": sandbox.id}
        return {"sandbox_id": sandbox.id, "task_id": sandbox.task_id,
                "tunnels": self._tunnels(sandbox), "command_router_access": self._access(sandbox)}

    def _alive_with_name(self, app_id, name):
        return next((each for each in self._account.alive()
                     if (each.request.app_id, each.name) == (app_id, name)), None)

    def _tunnels(self, sandbox):
        domain, port = self._vendor.domain.split(":")
        return [{"host": f"{label}.{domain}", "port": int(port), "container_port": inner}
                for label, inner in sandbox.ports.items()]

    def _access(self, sandbox):
        return {"jwt": self._account.tokens.issue(sandbox.task_id), "url": self._router_url}

    async def sandbox_get_task_id_v2(self, request):
        sandbox = self._account.find(request.sandbox_id)
        await wait_at_most(request.timeout, sandbox.scheduled.wait())
        has_task = sandbox.scheduled.is_set() and sandbox.machine
        return {"task_id": sandbox.task_id if has_task else None, "task_result": sandbox.result}

    async def sandbox_get_command_router_access(self, request):
        sandbox = self._account.find(request.sandbox_id)
        require(sandbox.is_running, "The Sandbox is not running", Code.FAILED_PRECONDITION)
        return self._access(sandbox)

    async def sandbox_get_tunnels_v2(self, request):
        sandbox = self._account.find(request.sandbox_id)
        await wait_at_most(request.timeout, sandbox.scheduled.wait())
        if not sandbox.scheduled.is_set():
            return {"result": {"status": schema.TIMEOUT}}
        require(sandbox.is_running, "The Sandbox has finished", Code.FAILED_PRECONDITION)
        return {"result": {"status": schema.SUCCESS}, "tunnels": self._tunnels(sandbox)}

    async def sandbox_wait_v2(self, request):
        """One that is alive has both forms: status 0 for a poll, and no result after a wait."""
        sandbox = self._account.find(request.sandbox_id)
        if sandbox.forced_state and not sandbox.result:
            return {"result": {"status": UNKNOWN_STATUS, "exception": sandbox.forced_state}}
        if not request.timeout:
            return {"result": sandbox.result or {"status": schema.UNFINISHED}}
        await wait_at_most(request.timeout, sandbox.ended.wait())
        return {"result": sandbox.result}

    async def sandbox_get_from_name(self, request):
        """The SDK falls back on the older API, which has no sandboxes here."""
        raise Refusal(Code.NOT_FOUND, f"No Sandbox is named '{request.sandbox_name}'")

    async def sandbox_get_from_name_v2(self, request):
        rules.check_environment(request.environment_name)
        sandbox = self._alive_with_name(self._app_named(request.app_name), request.sandbox_name)
        require(sandbox, f"No Sandbox is named '{request.sandbox_name}'", Code.NOT_FOUND)
        return {"sandbox_id": sandbox.id}

    async def sandbox_list_v2(self, request):
        rules.check_environment(request.environment_name)
        if request.app_id:
            self._check_app(request.app_id)

        def matches(sandbox):
            return (request.app_id in ("", sandbox.request.app_id)
                    and (request.include_finished or not sandbox.result)
                    and not 0 < request.before_timestamp <= sandbox.created_at
                    and all(sandbox.tags.get(tag.tag_name) == tag.tag_value
                            for tag in request.tags))

        newest_first = list(filter(matches, reversed(self._account.sandboxes.values())))
        return {"sandboxes": [
            {"id": each.id, "created_at": each.created_at, "app_id": each.request.app_id,
             "tags": each.request.tags, "name": each.name, "image_id": each.image.id}
            for each in newest_first[:self._vendor.settings["page_size"]]]}

    async def sandbox_terminate_v2(self, request):
        """Returns before the sandbox has ended, and so before its name is free."""
        sandbox = self._account.find(request.sandbox_id)
        sandbox.end(schema.TERMINATED)
        return {"existing_result": sandbox.result}
