"""The compose file's own commands and health checks, run as plain processes on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import pytest
import yaml

from tests.command import COMMAND

DOCKER = Path(__file__).resolve().parents[1] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
DOCKERFILE = (DOCKER / "Dockerfile").read_text()
IMAGE_CHECK = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE, re.MULTILINE)[1])


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


class Container:
    """Without a network of its own, it listens on loopback and on ports that are free."""

    def __init__(self, name, database, token):
        service = SERVICES[name]
        self._check = service.get("healthcheck", {}).get("test", [None, *IMAGE_CHECK])[1:]
        self._log = Path(f"{name}-{id(self)}.log")
        words = service["command"]
        local = {"0.0.0.0": "127.0.0.1", "mock": "127.0.0.1", "8100": "0"}
        local["0.0.0.0:8080"] = "127.0.0.1:0"
        environment = os.environ | service.get("environment", {})
        if environment.get("RECRAWL_TOKEN") == "${RECRAWL_TOKEN:-}":
            environment["RECRAWL_TOKEN"] = token
        if "RECRAWL_DB" in environment:
            environment["RECRAWL_DB"] = database
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, words[0], *(local.get(word, word) for word in words[1:])],
                env=environment,
                stdout=log,
                stderr=log,
            )
        self._tells_port = Path("urls.txt") if name == "mock" else self._log

    @property
    def port(self):
        assert self.process.poll() is None, self._log.read_text()
        text = self._tells_port.read_text() if self._tells_port.exists() else ""
        found = re.search(r"http://127\.0\.0\.1:(\d+)", text)
        return found and int(found[1])

    def healthy(self):
        _, script, _, *path = self._check
        return self.port and check_health(Path(script).name, self.port, *path) == 0

    def get(self, path, token):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(
            "GET", path, headers={"Authorization": f"Bearer {token}"} if token else {}
        )
        with connection.getresponse() as response:
            return response.status, response.read()

    def status(self, token):
        return json.loads(self.get("/api/status", token)[1])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self._log.read_text()


def check_health(script, port, *path):
    command = [sys.executable, DOCKER / script, str(port), *path]
    return subprocess.run(command, capture_output=True).returncode


def up(name, stack, database, token):
    """Start a service after those that it depends on are healthy, as compose does."""
    service, started = SERVICES[name], []
    for needed in service.get("depends_on", {}).keys() - {"postgres"}:
        started += up(needed, stack, database, token)
    replicas = []
    for _ in range(service.get("deploy", {}).get("replicas", 1)):
        replicas.append(container := Container(name, database, token))
        stack.callback(container.process.wait)
        stack.callback(container.process.kill)
    for container in replicas:
        wait_for(container.healthy)
    return started + replicas


@pytest.mark.parametrize(
    ("dashboard", "count", "token"),
    [("dashboard", 3, ""), ("workers-dashboard", 5, "0123456789abcdef")],
)
def test_the_services_crawl_the_mock_and_stop_cleanly(request, dashboard, count, token):
    on_postgres = "profiles" in SERVICES[dashboard]
    database = request.getfixturevalue("postgres_url") if on_postgres else None
    with ExitStack() as stack:
        containers = up(dashboard, stack, database, token)
        assert len(containers) == count
        wait_for(lambda: containers[-1].status(token)["requests"]["total"] > 20)
        assert containers[-1].status(token)["pages"] == 200
        for server in containers[1:]:
            assert server.get("/metrics", token)[0] == 200
            assert server.get("/metrics", None)[0] == (401 if token else 200)
        for container in reversed(containers):
            container.stop()
    assert Path("recrawl.db").exists() != on_postgres


def test_every_service_that_serves_gets_the_token():
    serving = [each for each in SERVICES.values() if "0.0.0.0:8080" in each.get("command", ())]
    assert [each["environment"]["RECRAWL_TOKEN"] for each in serving] == ["${RECRAWL_TOKEN:-}"] * 4


def test_the_health_check_fails_where_nothing_listens():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert check_health("healthcheck.py", reserved.getsockname()[1]) == 1


def test_the_image_copies_only_what_exists_and_is_not_ignored():
    let_in = set((DOCKER / "Dockerfile.dockerignore").read_text().split())
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE)
    sources = " ".join(copies).split()
    assert {f"!{source}" for source in sources} == {line for line in let_in if line[0] == "!"}
    assert all((DOCKER.parent / source).exists() for source in sources)
