"""A client that holds every answer against the server's OpenAPI document."""

import copy
from contextlib import asynccontextmanager
from functools import cache

from aiohttp.test_utils import TestClient, TestServer
from jsonschema import Draft202012Validator

from scheduler.views.dashboard.api.openapi import document
from scheduler.views.dashboard.api.table import ENDPOINTS
from scheduler.views.dashboard.server import make_app
from scheduler.views.dashboard.site import Site

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@cache
def _closed_components():
    """The document leaves room for later fields. Today's answers may have none that it lacks."""
    components = copy.deepcopy(document(ENDPOINTS)["components"])
    for schema in components["schemas"].values():
        schema.setdefault("additionalProperties", False)
    return components


def validate(value, described):
    schema = described["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": _closed_components()}).validate(value)


class Api:
    def __init__(self, client):
        self.client = client

    async def get(self, path, status=200, **query):
        pairs = [
            (name, str(one))
            for name, value in query.items()
            for one in (value if isinstance(value, list) else [value])
        ]
        return await self.send("get", path, status, params=pairs)

    async def post(self, path, status=200, /, **body):
        return await self.send("post", path, status, json=body)

    async def send(self, method, path, status, headers=BEARER, **request):
        reply = await self.client.request(method, path, headers=headers, **request)
        assert reply.status == status, await reply.text()
        answer = await reply.json()
        validate(answer, document(ENDPOINTS)["paths"][path][method]["responses"][str(status)])
        return answer


@asynccontextmanager
async def serving(target, token=TOKEN, refresh=0):
    with Site(str(target), None, refresh, token) as site:
        async with TestClient(TestServer(make_app(site, frozenset({"box"})))) as client:
            yield Api(client)
