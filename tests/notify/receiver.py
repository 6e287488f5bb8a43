"""A webhook's receiver on loopback."""

import asyncio
import json
import time
from typing import NamedTuple

from aiohttp import web
from aiohttp.test_utils import TestServer

SECRET = "whsec_" + "c2VjcmV0IG9mIHRoZSB0ZXN0cyBvbmx5"


class Post(NamedTuple):
    time: float
    headers: dict
    body: bytes

    @property
    def id(self):
        return json.loads(self.body)["data"]["id"]


class Receiver:
    """It gives the `answers` in turn (a status, "slow", "drop" or "hang"), and then accepts all."""

    def __init__(self):
        self.answers, self.posts, self.accepted = [], [], []
        app = web.Application()
        app.router.add_post("/tok3n", self._receive)
        self._server = TestServer(app)

    async def __aenter__(self):
        await self._server.start_server()
        self.url = str(self._server.make_url("/tok3n"))
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    async def _receive(self, request):
        post = Post(time.monotonic(), dict(request.headers), await request.read())
        self.posts.append(post)
        answer = self.answers.pop(0) if self.answers else 204
        if answer == "slow":
            answer = await asyncio.sleep(0.3, 204)
        if answer == "drop":
            request.transport.close()
        if answer in ("drop", "hang"):
            await asyncio.Event().wait()
        if answer < 300:
            self.accepted.append(post)
        headers = {302: {"Location": self.url}, 429: {"Retry-After": "1"}}.get(answer)
        return web.Response(status=answer, headers=headers)
