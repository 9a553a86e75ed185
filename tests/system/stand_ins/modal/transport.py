"""Serves a service's methods over gRPC, with the journal, faults and idempotency keys."""

import asyncio
import re

import grpc
from google.protobuf.message import DecodeError

from stand_ins.modal import schema
from stand_ins.modal.rules import Code, Refusal, require
from stand_ins.service import JOURNALED_BODY

OPTIONS = [("grpc.max_receive_message_length", 100 << 20), ("grpc.so_reuseport", 0),
           ("grpc.keepalive_permit_without_calls", 1),
           ("grpc.http2.min_ping_interval_without_data_ms", 10_000)]
CODES = {400: Code.INVALID_ARGUMENT, 401: Code.UNAUTHENTICATED, 403: Code.PERMISSION_DENIED,
         404: Code.NOT_FOUND, 409: Code.ALREADY_EXISTS, 412: Code.FAILED_PRECONDITION,
         429: Code.RESOURCE_EXHAUSTED, 500: Code.INTERNAL, 501: Code.UNIMPLEMENTED,
         502: Code.UNAVAILABLE, 503: Code.UNAVAILABLE, 504: Code.DEADLINE_EXCEEDED}
GARBAGE = b"\x0a\x7f<html>"  # A field that is longer than its message.


def connection_lost():
    return Refusal(Code.UNAVAILABLE, "Connection lost")


def injected(status, retry_after):
    code = CODES.get(status, Code.UNKNOWN)
    if code != Code.RESOURCE_EXHAUSTED:
        return Refusal(code, "injected fault")
    name = "modal.client.RPCRetryPolicy"
    policy = {"type_url": f"type.modal.com/{name}",
              "value": schema.encode(name, retry_after_secs=retry_after)}
    details = schema.encode("modal.client.RPCStatus", code=code.value[0],
                            message="injected fault", details=[policy])
    return Refusal(code, "injected fault", [("grpc-status-details-bin", details)])


class Call:
    """Every kind of call is a stream of messages each way, as it is on the wire."""

    def __init__(self, vendor, path, service, method):
        self._vendor = vendor
        self._path = path
        self._service = service
        self._method = method

    async def serve(self, incoming, context):
        try:
            await self._answer(incoming, context)
        except Refusal as refusal:
            await context.abort(refusal.code, str(refusal), tuple(refusal.trailers))
        except Exception as error:
            self._vendor.note_crash(error)
            await context.abort(Code.INTERNAL, repr(error))

    async def _answer(self, incoming, context):
        metadata = {name: value for name, value in context.invocation_metadata()
                    if isinstance(value, str)}
        entry = self._vendor.record("POST", self._path, headers=metadata)
        require(self._method, "The stand-in lacks that method", Code.UNIMPLEMENTED)
        messages = self._decode(incoming)
        request = await anext(messages, None)
        require(request is not None, "The request has no message", Code.INTERNAL)
        if request.ByteSize() <= JOURNALED_BODY:
            entry["body"] = schema.as_dict(request)

        fault = self._vendor.faults.take("POST", self._path)
        if fault and not fault.lose_reply:
            return await self._misbehave(fault, context)
        self._service.authenticate(self._method.name, request, metadata)
        handler = getattr(self._service, re.sub("(?<=.)(?=[A-Z])", "_", self._method.name).lower())
        if self._method.name in schema.STREAMED_REPLIES:
            async for reply in handler(request):
                await context.write(self._encode(reply))
                if fault:
                    break
        else:
            rest = [messages] if self._method.name in schema.STREAMED_REQUESTS else []
            outcome = await self._outcome(metadata, lambda: handler(request, *rest))
            if not fault:
                if isinstance(outcome, Refusal):
                    raise outcome
                await context.write(self._encode(outcome))
        if fault:
            raise connection_lost()

    async def _decode(self, incoming):
        async for data in incoming:
            try:
                yield schema.class_of(self._method.input_type).FromString(data)
            except DecodeError as error:
                raise Refusal(Code.INTERNAL, str(error)) from None

    def _encode(self, fields):
        return schema.encode(self._method.output_type.full_name, **fields)

    async def _misbehave(self, fault, context):
        if fault.empty or fault.garbage:
            return await context.write(GARBAGE if fault.garbage else b"")
        if fault.hang:
            await asyncio.wait([self._vendor.spawn(asyncio.Event().wait())])
        raise injected(fault.status, fault.retry_after) if fault.status else connection_lost()

    async def _outcome(self, metadata, work):
        """The reply or the refusal. The work runs to its end even if the client leaves."""
        replies = self._vendor.account.replies
        key = self._path, metadata.get("x-idempotency-key")
        is_kept = (key[1] and self._method.name in self._service.REPLAYED
                   and not self._vendor.settings["forgets_idempotency_keys"])

        async def attempt():
            try:
                return await work()
            except Refusal as refusal:
                replies.pop(key, None)
                return refusal

        task = replies[key] if is_kept and key in replies else self._vendor.spawn(attempt())
        if is_kept:
            replies[key] = task
        await asyncio.wait([task])
        return connection_lost() if task.cancelled() else task.result()


class Dispatcher(grpc.GenericRpcHandler):
    def __init__(self, vendor, services):
        self._vendor = vendor
        self._methods = {f"/{service.NAME}/{method.name}": (service, method)
                         for service in services for method in schema.methods(service.NAME)}

    def service(self, details):
        call = Call(self._vendor, details.method, *self._methods.get(details.method, (None, None)))
        return grpc.stream_stream_rpc_method_handler(call.serve)
