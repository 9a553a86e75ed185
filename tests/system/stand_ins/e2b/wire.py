"""The shapes that E2B's requests and responses share."""

import base64
import datetime
import json
import secrets
import string

from aiohttp import web

LARGEST_PAGE = 100


def refusal(status, message, **more):
    kind = type("Refusal", (web.HTTPException,), {"status_code": status})
    return kind(text=json.dumps({"code": status, "message": message, **more}),
                content_type="application/json")


def new_id():
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(20))


def date(seconds):
    moment = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%f000Z")


def conforms(value, shape):
    """A shape is a type, [shape], {str: shape}, or the shapes of some optional fields."""
    if isinstance(shape, type):
        return type(value) is shape
    if type(value) is not type(shape):
        return False
    if isinstance(shape, list):
        return all(conforms(each, shape[0]) for each in value)
    wanted = dict.fromkeys(value, shape[str]) if str in shape else shape
    return all(conforms(value[name], wanted[name]) for name in value.keys() & wanted.keys())


async def body(request, shape, is_optional=False):
    data = await request.read()
    if is_optional and not data:
        return {}
    if request.content_type != "application/json":
        raise refusal(400, "validation error: header Content-Type has unexpected value")
    try:
        value = json.loads(data)
    except ValueError:
        raise refusal(400, "validation error: failed to decode request body") from None
    if not conforms(value, shape):
        raise refusal(400, "validation error: request body doesn't match schema")
    return value


def page(request, rows, page_size, is_descending=True):
    """`rows` are pairs of a serial number and what to show. A token names the last one shown."""
    try:
        limit = int(request.query.get("limit", LARGEST_PAGE))
        token = request.query.get("nextToken")
        last = int(base64.b64decode(token, validate=True).removeprefix(b"at ")) if token else None
    except ValueError:
        raise refusal(400, "Invalid limit or next token") from None
    if not 1 <= limit <= LARGEST_PAGE:
        raise refusal(400, "validation error: parameter limit is out of range")
    sign = -1 if is_descending else 1
    rest = sorted((row for row in rows if last is None or sign * row[0] > sign * last),
                  key=lambda row: sign * row[0])
    shown, headers = rest[:min(limit, page_size)], {}
    if len(shown) < len(rest):
        # Its padding makes it need escaping in a query, as E2B's does.
        headers["X-Next-Token"] = base64.b64encode(b"at %010d" % shown[-1][0]).decode()
    return web.json_response([each for _, each in shown], headers=headers)
