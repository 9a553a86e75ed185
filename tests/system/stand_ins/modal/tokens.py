"""Who may call: the key pair, and the JWTs of the control plane and of each task's router."""

import base64
import json
import secrets
import time

from stand_ins.modal.rules import Code, require

CONTROL_PLANE = "control plane"
CLIENT_TYPES = ("1", "7", "8", "9")  # Python's, and three of libmodal's.


def _part(fields):
    return base64.urlsafe_b64encode(json.dumps(fields).encode()).rstrip(b"=").decode()


class Tokens:
    def __init__(self, vendor):
        self._vendor = vendor
        self._issued = {}

    def issue(self, audience):
        """`exp` is in real time, so a client cannot foresee that the vendor's clock jumps."""
        life = self._vendor.settings["token_seconds"]
        claims = {"sub": audience, "exp": int(time.time() + life)}
        token = f"{_part({'alg': 'HS256', 'typ': 'JWT'})}.{_part(claims)}.{secrets.token_hex(16)}"
        self._issued[token] = audience, self._vendor.now() + life
        return token

    def _audience(self, token):
        require(token in self._issued, "Missing or invalid auth token", Code.UNAUTHENTICATED)
        audience, expiry = self._issued[token]
        require(self._vendor.now() < expiry, "The auth token has expired", Code.UNAUTHENTICATED)
        return audience

    def check_control_plane(self, method, metadata):
        pair = [metadata.get("x-modal-token-id"), metadata.get("x-modal-token-secret")]
        require(pair == self._vendor.key.split(":"), "Token is invalid", Code.UNAUTHENTICATED)
        require(metadata.get("x-modal-client-type") in CLIENT_TYPES, "Unknown x-modal-client-type")
        for name in "x-modal-client-version", "x-modal-host":
            require(metadata.get(name), f"{name} is required")
        if method != "AuthTokenGet":
            require(self._audience(metadata.get("x-modal-auth-token")) == CONTROL_PLANE,
                    "That token is for a command router", Code.UNAUTHENTICATED)

    def check_router(self, task_id, metadata):
        scheme, _, token = metadata.get("authorization", "").partition(" ")
        require(scheme == "Bearer", "Missing bearer token", Code.UNAUTHENTICATED)
        require(self._audience(token) == task_id, "That token is not for this task",
                Code.PERMISSION_DENIED)
