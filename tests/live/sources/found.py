"""Small sites for sources to find pages on."""

from aiohttp import web

from tests.live.crawling import pages
from tests.site import html, until

PROSE = "Each hull is stripped, dried, caulked and painted by hand before it goes back. " * 4


def page(title, head="", more="", **headers):
    text = f"<head>{head}</head><main><h1>{title}</h1><p>{PROSE}</p>{more}</main>"
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda _: web.Response(text=text, content_type="text/html", headers=headers)


def links(*paths):
    return html("".join(f'<a href="{path}">Read on</a>' for path in paths))


def sitemap(*paths):
    return f"<urlset>{''.join(f'<url><loc>{p}</loc></url>' for p in paths)}</urlset>".encode()


async def offered(crawler, site):
    """The paths that the change feed has told of, once every page has had a visit."""
    await until(lambda: (known := pages()) and "new" not in {p["state"] for p in known.values()})
    return {change.url.removeprefix(site.url("")) async for change in crawler.changes()}
