"""nginx on loopback, serving one real page of about 30 kB under any number of names.

/still/NAME never changes and has validators. /lively/NAME gets new words every second, and
/slow/NAME every ten seconds. /edited/NAME gets them whenever `edit` is called, and /grown/NAME
then also gains or loses paragraphs. /restless/NAME has new markup in five places at each request.
With `rules`, each host has a robots.txt of its own.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

PAGES = Path("/usr/share/doc/python3.11/html/library")
_MODIFIED = 1_700_000_000  # so that every server gives the page the same validators
_WORDS = "amber birch cedar delta ember fjord grove heron inlet juniper".split()  # noqa: SIM905


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def addresses(count: int, port: int | None = None) -> list[str]:
    port = port or free_port()
    return [f"127.{n // 62_500}.{n // 250 % 250}.{n % 250 + 1}:{port}" for n in range(count)]


@contextmanager
def nginx(
    folder: Path, hosts: Sequence[str], tls_hosts: Sequence[str] = (), rules: int = 0
) -> Iterator[None]:
    """`tls_hosts` close each connection, and need `folder`/server.pem."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program or not PAGES.is_dir():
        sys.exit("this benchmark needs Debian's packages nginx-light and python3.11-doc")
    page = min(PAGES.glob("*.html"), key=lambda path: abs(path.stat().st_size - 30_000))
    head, main = page.read_text().split('role="main"', 1)
    (folder / "page.html").write_text(head + 'role="main"' + main.replace("<p>", "<p>@@ ", 1))
    os.utime(folder / "page.html", (_MODIFIED, _MODIFIED))
    edit(folder, 0)
    folder.chmod(0o755)
    (folder / "nginx.conf").write_text(_configuration(folder, hosts, tls_hosts, rules))
    command = [program, "-p", str(folder), "-e", "error.log", "-c", "nginx.conf"]
    with subprocess.Popen(command) as server:
        try:
            _wait_for(hosts[-1], server)
            yield
        finally:
            server.terminate()


def edit(folder: Path, edition: int) -> None:
    page = (folder / "page.html").read_text()
    # Each place has its own ending, or some edits would be mere shuffles, and be tested as such.
    endings = zip(f"{edition:04}"[::-1], ("s", "ed", "ing", "like"), strict=False)
    words = " ".join(_WORDS[int(digit)] + ending for digit, ending in endings)
    for name, more in (("edited", ""), ("grown", "</p><p>And another thing." * (edition % 37))):
        (folder / "next.html").write_text(page.replace("@@", f"@@ {words}{more}"))
        (folder / "next.html").replace(folder / f"{name}.html")


def _configuration(folder: Path, hosts: Sequence[str], tls_hosts: Sequence[str], rules: int) -> str:
    digits = "".join(
        f"map $msec $word{place} {{ "
        + " ".join(rf'"~{digit}\d{{{place}}}\." {word};' for digit, word in enumerate(_WORDS))
        + " }\n"
        for place in range(4)
    )
    places = """
        location / { return 404; }
        location /still/ { try_files /page.html =404; }
        location /lively/ {
            try_files /page.html =404; sub_filter @@ "$request_uri $word0 $word1 $word2 $word3";
        }
        location /edited/ { try_files /edited.html =404; sub_filter @@ $request_uri; }
        location /grown/ { try_files /grown.html =404; sub_filter @@ $request_uri; }
        location /restless/ {
            try_files /page.html =404; sub_filter "<p>@@" '<p data-key="$request_id">$request_uri';
            sub_filter '.css"' '.css?v=$request_id"';
            sub_filter "</head>" '<script nonce="$request_id">token = "$msec"</script></head>';
            sub_filter 'class="body"' 'class="body css-$request_id"';
            sub_filter "</body>" "<!-- served at $msec --></body>";
        }
        location /slow/ {
            try_files /page.html =404; sub_filter @@ "$request_uri $word1 $word2 $word3";
        }"""
    if rules:
        lines = "".join(rf"Disallow: /$host/{n}{'/' if n % 4 else '*.pdf'}\n" for n in range(rules))
        places += rf' location /robots.txt {{ return 200 "User-agent: *\n{lines}"; }}'
    servers = f"server {{ {' '.join(f'listen {host};' for host in hosts)} {places} }}"
    if tls_hosts:
        servers += f"""server {{ {" ".join(f"listen {host} ssl;" for host in tls_hosts)}
            ssl_certificate server.pem; ssl_certificate_key server.pem; keepalive_timeout 0;
            ssl_protocols TLSv1.3; {places} }}"""
    paths = " ".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    return f"""daemon off; pid nginx.pid; worker_rlimit_nofile {3 * len(hosts) + 2000};
        events {{ worker_connections {3 * len(hosts) + 1000}; }}
        http {{ access_log off; default_type text/html; charset utf-8; root {folder};
            keepalive_requests 1000000; {paths} {digits} {servers} }}"""


def _wait_for(host: str, server: "subprocess.Popen[bytes]") -> None:
    address, port = host.split(":")
    for _ in range(600):
        if server.poll() is not None:
            break
        try:
            socket.create_connection((address, int(port)), 1).close()
            return
        except OSError:
            time.sleep(0.1)
    sys.exit("nginx did not start")
