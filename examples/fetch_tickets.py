"""The smallest fetcher that recrawl can schedule. It reads tickets, and writes answers.

recrawl next | python examples/fetch_tickets.py | recrawl record
"""

import hashlib
import json
import sys
import time
from datetime import datetime
from functools import cache
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import Request, urlopen
from urllib.robotparser import RobotFileParser

AGENT = "example-fetcher"


@cache
def robots(url: str) -> RobotFileParser:
    rules = RobotFileParser(url)
    rules.read()
    return rules


def fetch(url: str, headers: dict[str, str]) -> dict[str, object]:
    try:
        if not robots(urljoin(url, "/robots.txt")).can_fetch(AGENT, url):
            return {"error": "disallowed"}
        with urlopen(Request(url, headers=headers | {"User-Agent": AGENT}), timeout=30) as reply:
            digest = hashlib.sha256(reply.read()).hexdigest()
            got = {"status": reply.status, "hash": digest, "url": reply.url}
            return got | {"headers": dict(reply.headers)}
    except HTTPError as error:  # a 304 is one too
        return {"status": error.code, "headers": dict(error.headers)}
    except (OSError, HTTPException) as error:
        return {"error": str(error)}


for line in sys.stdin:
    ticket = json.loads(line)
    time.sleep(max(datetime.fromisoformat(ticket["not_before"]).timestamp() - time.time(), 0))
    answer = fetch(ticket["url"], ticket["headers"])
    print(json.dumps({"ticket": ticket["ticket"], "time": time.time()} | answer), flush=True)
