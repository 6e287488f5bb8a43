"""The mock's HTML. A page's content follows from the seed, the page and its version."""

import functools
import random
import time
from collections.abc import Iterable

_WORDS = (  # noqa: SIM905
    "account agreement annual archive balance battery bridge cable canvas carrier cedar channel "
    "charge classic coastal copper customer damage delivery design device durable engine estate "
    "fabric field filter finish frame garden granite handle harbour holder inspect kitchen ladder "
    "lantern leather linen machine manual market meadow member module notice option orchard order "
    "outdoor package panel parcel pattern period portable quality receipt record refund region "
    "repair replace return river sample season service shelter silver station storage studio "
    "supply surface timber transit travel valley warranty weather window winter workshop woven"
).split()
_LINKS = ["the", "of", "and", "for", "with", "in", "our", "each", "from", "is", "to"]

_NAVIGATION = (
    '<header><a href="/">Harbour Supply</a><nav><ul><li><a href="/">Catalogue</a></li>'
    '<li><a href="/#delivery">Delivery</a></li><li><a href="/#contact">Contact</a></li>'
    "</ul></nav></header>"
)
NOT_FOUND = (
    b'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Not found</title></head>'
    b"<body><h1>Sorry, we could not find that page</h1></body></html>"
)


def path(page: int) -> str:
    return f"/pages/{page}.html"


class PageWriter:
    """Writes the HTML of each version of the mock's pages."""

    def __init__(self, seed: int, size: int) -> None:
        self._seed, self._size = seed, size
        self._random = random.Random(seed)
        self._replies = 0
        self._sentences = [_sentence(self._random) for _ in range(1009)]
        self._fixed_parts = functools.lru_cache(max(1, 20_000_000 // (size + 500)))(self._compose)

    def render(self, page: int, version: int, *, noisy: bool, variant: int | None) -> bytes:
        """Of every three edits, two raise the price by a cent and one rewrites a sentence.

        No version repeats an earlier one, so a copy is stale exactly when its content differs.
        """
        title, cents, prose = self._fixed_parts(page)
        rewrites = version // 3
        cents += version - rewrites
        terms = self._sentences[(page * 31 + rewrites) % len(self._sentences)]
        head, beside_price, in_main, in_footer = self._noise(page) if noisy else ("",) * 4
        if variant is not None:
            in_main += _PITCHES[variant]
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            f"<title>{title} | Harbour Supply</title>"
            f"<style>body{{font-family:sans-serif;max-width:40em;margin:auto}}</style>{head}</head>"
            f"\n<body>{_NAVIGATION}\n<main><article><h1>{title}</h1>\n"
            f'<p class="offer">Price: ${cents // 100}.{cents % 100:02}{beside_price}</p>\n'
            f"{in_main}\n<h2>Terms</h2><p>{terms}</p>\n{prose}</article></main>\n"
            f"<footer><p>Harbour Supply is a mock site.</p>{in_footer}</footer></body></html>\n"
        ).encode()

    def index(self, pages: Iterable[int], following: str | None) -> bytes:
        items = "".join(f'<li><a href="{path(page)}">Item {page}</a></li>\n' for page in pages)
        more = f'<p><a href="{following}">More</a></p>' if following else ""
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            f"<title>Harbour Supply</title></head><body>{_NAVIGATION}"
            f"<main><h1>Catalogue</h1><ul>\n{items}</ul>{more}</main></body></html>\n"
        ).encode()

    def _compose(self, page: int) -> tuple[str, int, str]:
        chance = random.Random(f"{self._seed}/{page}")
        title = f"{' '.join(chance.sample(_WORDS, 3)).capitalize()}, model {page}"
        sections, size = [], 650  # the frame around the prose
        while size < self._size:
            heading = " ".join(chance.sample(_WORDS, 2)).capitalize()
            text = " ".join(chance.choices(self._sentences, k=4))
            sections.append(f"<section><h2>{heading}</h2><p>{text}</p></section>\n")
            size += len(sections[-1])
        return title, chance.randrange(500, 50_000), "".join(sections)

    def _noise(self, page: int) -> tuple[str, str, str, str]:
        """For the head, the price's own paragraph, the main content and the footer."""
        chance = self._random
        self._replies += 1
        token = f"{chance.getrandbits(128):032x}"
        clock = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
        beside_price = in_main = ""
        # A fixed pattern can know the first three kinds. The others have to be learnt.
        match page % 6:
            case 0:
                in_main = f"<p>Checked {chance.randrange(2, 60)} minutes ago</p>"
            case 1:
                beside_price = f" <span>({1200 + self._replies:,} views)</span>"
            case 2:
                in_main = f"<p>Page generated {clock}. Trace {token[:16]}</p>"
            case 3:
                in_main = "<p>Packed today by the {} {} team</p>".format(*chance.sample(_WORDS, 2))
            case 4:
                beside_price = f" with {chance.randrange(2, 400)} in other baskets"
            case 5:
                in_main = (
                    f"<div><b>At the depot</b> <i>wind {chance.randrange(40)} knots, "
                    f"dock {chance.choice(_WORDS)}</i></div>"
                )
        return (
            f'<meta name="csrf-token" content="{token}">'
            f'<script nonce="{token[8:]}">window.build="{token[:8]}"</script>',
            beside_price,
            in_main,
            f'<p id="f{token[:6]}">Served {clock} in {chance.randrange(3, 90)} ms</p>',
        )


_PITCHES = (
    "<p>Order today and we will deliver free of charge.</p>",
    "<p>Join the members' club for a longer warranty.</p>",
)


def _sentence(chance: random.Random) -> str:
    words = [chance.choice(_LINKS if place % 3 == 0 else _WORDS) for place in range(14)]
    return " ".join(words[: chance.choice((9, 11, 12, 14))]).capitalize() + "."
