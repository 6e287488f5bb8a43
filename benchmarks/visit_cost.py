"""CPU for one visit, against a bare aiohttp loop, Scrapy and Crawlee, with nginx on loopback."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import trustme

from benchmarks.mock_crawl import judge
from benchmarks.nginx import addresses, nginx

_PAGES, _HOSTS = 2000, 20
_LEAST_CHANGED = 0.95  # or the row does not measure what it says
_CASES = {  # contender, path, TLS
    "bare aiohttp GET": ("bare", "edited", False),
    "recrawl, changed page": ("recrawl", "edited", False),
    "recrawl, changed markup": ("recrawl", "restless", False),
    "recrawl, new paragraphs": ("recrawl", "grown", False),
    "recrawl, changed bytes": ("recrawl-bytes", "edited", False),
    "recrawl, 304": ("recrawl", "still", False),
    "Scrapy, text hash": ("scrapy", "edited", False),
    "Crawlee, text hash": ("crawlee", "edited", False),
    "bare aiohttp GET, new TLS": ("bare", "edited", True),
    "recrawl, changed page, new TLS": ("recrawl", "edited", True),
}


def measure(contender: str, urls: list[str], seconds: float, site: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "urls.txt").write_text("\n".join(urls))
        variables = {
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "SSL_CERT_FILE": str(site / "ca.pem"),
        }
        printed = subprocess.check_output(
            [
                sys.executable,
                "-m",
                "benchmarks.contenders",
                contender,
                "urls.txt",
                str(seconds),
                site,
            ],
            cwd=folder,
            env=os.environ | variables,
            timeout=1000,
        )
    return json.loads(printed.splitlines()[-1])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    parser.add_argument("--only", nargs="*", default=[""], help="parts of the cases' names")
    options = parser.parse_args()
    cases = {
        name: case
        for name, case in _CASES.items()
        if name == "bare aiohttp GET" or any(name.endswith(part) for part in options.only)
    }
    results: dict[str, list[dict[str, float]]] = {name: [] for name in cases}
    plain, secure = addresses(_HOSTS), addresses(_HOSTS)
    with tempfile.TemporaryDirectory() as name:
        folder, authority = Path(name), trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert(*(host.split(":")[0] for host in secure))
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        with nginx(folder, plain, secure):
            for _ in range(options.rounds):
                for name, (contender, path, tls) in cases.items():
                    scheme, hosts, pages = (
                        ("https", secure, _PAGES // 2) if tls else ("http", plain, _PAGES)
                    )
                    urls = [f"{scheme}://{hosts[n % _HOSTS]}/{path}/{n}" for n in range(pages)]
                    results[name].append(measure(contender, urls, options.seconds, folder))

    cpu = {name: statistics.median(run["cpu"] for run in runs) for name, runs in results.items()}
    bare = cpu["bare aiohttp GET"]
    for name, runs in results.items():
        shares = "".join(
            f"  {runs[-1][key]:.0%} {key.replace('_', ' ')}"
            for key in ("changed", "not_modified")
            if runs[-1].get(key)
        )
        rate = statistics.median(run["rate"] for run in runs)
        print(f"{name:32}{cpu[name] * 1e6:7.0f} µs{cpu[name] / bare:7.1f} ×{rate:8,.0f}/s{shares}")
    passed = True
    for name, runs in results.items():
        if cases[name][1] in ("edited", "grown") and "changed" in runs[0]:
            share = min(run["changed"] for run in runs)
            passed &= judge(
                f"{name}: {share:.0%} of visits found a change", share >= _LEAST_CHANGED
            )
    for name, other, most in (
        ("recrawl, changed page", "Crawlee, text hash", 1),
        ("recrawl, changed markup", "bare aiohttp GET", 8),
        ("recrawl, 304", "bare aiohttp GET", 3),
    ):
        if name in cpu and other in cpu:
            ratio = cpu[name] / cpu[other]
            passed &= judge(f"{name} ÷ {other} = {ratio:.2f} (at most {most:.2f})", ratio <= most)
    return passed


if __name__ == "__main__":
    sys.exit(not main())
