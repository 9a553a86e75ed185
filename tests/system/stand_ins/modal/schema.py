"""The messages of the two .proto files, compiled when this is imported."""

import base64
import subprocess
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

UNFINISHED, SUCCESS, FAILURE, TERMINATED, TIMEOUT, INIT_FAILURE = range(6)
IDLE_TIMEOUT = 7
# This version of protobuf does not tell which of a service's methods stream.
STREAMED_REQUESTS = {"TaskExecStdinWriteStream"}
STREAMED_REPLIES = {"ImageJoinStreaming", "TaskExecStdioRead"}


def _compile():
    compiled = subprocess.run(
        ["protoc", "--descriptor_set_out=/dev/stdout", "client.proto", "router.proto"],
        cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE).stdout
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool


_POOL = _compile()
class_of = message_factory.MessageFactory(_POOL).GetPrototype


def methods(service):
    return _POOL.FindServiceByName(service).methods


def encode(type_name, **fields):
    return class_of(_POOL.FindMessageTypeByName(type_name))(**fields).SerializeToString()


def as_dict(value):
    """The fields that are set, by their names in the schema. Bytes are in base64."""
    if isinstance(value, Message):
        return {field.name: as_dict(content) for field, content in value.ListFields()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, (str, int, float)):
        return value
    return dict(value) if hasattr(value, "items") else [as_dict(each) for each in value]
