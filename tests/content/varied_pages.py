"""Seeded pages that use all that a reading looks at, and small changes to any part of them."""

import re

WORDS = "amber birch cedar delta ember fjord grove heron inlet juniper kelp larch café 7 42".split()  # noqa: SIM905
PHRASES = [
    *("3 minutes ago", "Views: 12", "Server time: 10:31:07", "Ctrl K", "$19.99", "12:30", "© Acme"),
    *("cookies", "We use cookies", "Accept", "coo", "kie", "privacy terms contact", "weather 3 °"),
    *(
        "✓",
        "a1b2c3d4",
        "&amp;",
        "&nbsp;",
        "&#13;",
        "&#1;",
        "&notit;",
        "e\u0301",
        "\u200b",
        "\u2003",
    ),
    *(
        "\f",
        "\r\n",
        "\r",
        "\0",
        " ",
        "\n  ",
        "",
        "a < b",
        "style=",
        "class=promo",
        "{{ x }}",
        "阅读 5",
    ),
]
IDS = ["a", "b", "S:0", "B:0", "r1", "r2", "cookie-banner", "footer", "/x", "&#97;", ""]
VALUES = {
    "class": [
        *(
            "css-1x2y",
            "css-9z8w",
            "x y",
            "promo",
            "nav",
            "clock",
            "footer",
            "cookie-banner",
            "views",
        ),
        *("icon check", "icon times", "pr&#111;mo", "[&amp;>p]:x", "a<p", "weather", ""),
    ],
    "id": IDS,
    "href": ["/x", "/y?v=1", "/y?v=2&utm_source=z", "#a", "#b", "#r1", "a", "InStock"],
    "src": ["/a.1f3.png", "/a.9c2.png", "/check.png", "data:x"],
    "style": ["color:red", "color:blue", "display:none", "white-space:pre", "display&#58;none"],
    "role": ["main", "navigation", "button", "note"],
    "type": ["email", "text", "hidden", "application/ld+json"],
    "itemprop": ["price", "availability", "name"],
    "colspan": ["2", "3"],
    "srcdoc": ["<p>one", "<p>two"],
    **dict.fromkeys(["aria-controls", "for", "target", "data-target"], IDS),
    **dict.fromkeys(["alt", "title", "aria-label", "content", "data-src"], ("yes", "no", "5", "")),
    **dict.fromkeys(["nonce", "data-key", "hidden", "checked", "name"], ("k1", "k>2", "email", "")),
}
CODE = [
    *(
        "var t='a1'",
        "var t='b2'",
        '$RC("B:0","S:0")',
        '$RC("a","b")',
        "x='<div class=promo>'",
        "[[",
    ),
    *('{"price": 5}', '{"price": 6}', "<!-- <script> -->", "<!-- x", "a<b", "</p>", "i style=1"),
]
COMMENTS = ["<!-- 1 ms -->", "<!-- 2 ms -->", "<!--$?-->", "<!--/$-->", "<!-->", "<!-- <nav> --!>"]
BLOCKS = "div div div p p p section article aside nav header footer ul li h1 h2 pre form dialog"
INLINE = "a a a span span b i time button label"
ODD = "svg math select option template template slot noscript td tr table turbo-stream main font"
_TOKEN = re.compile(r"(<!--.*?>|<script.*?</script>|<(?:\"[^\"]*\"|[^<>\"])*>)", re.S)
_ATTRIBUTE = re.compile(r' ([\w-]+)="[^"]*"')


class VariedPages:
    def __init__(self, chance):
        self.chance, self.pick = chance, chance.choice

    def page(self):
        head = "".join(self.quiet() for _ in range(self.chance.randrange(4)))
        wrapper = self.pick(["main", "main", "div", "div role=main"])
        content = f"<{wrapper}><h1>{self.text()}</h1>{self.nodes(3, 6)}</{wrapper.split()[0]}>"
        body = f"{self.nodes(2, 3)}{content}{self.nodes(2, 4)}"
        start = self.pick(["<!doctype html><html><head>", "<html>\n", ""])
        return f"{start}<title>{self.text()}</title>{head}</head><body>{body}</body>"

    def changed(self, page):
        tokens = _TOKEN.split(page)
        places = [at for at, token in enumerate(tokens) if token and token[:2] != "</"]
        places += self.chance.sample(range(len(tokens)), 3)
        for at in set(self.chance.sample(places, self.pick([1, 1, 1, 2, 3]))):
            tokens[at] = self.other_markup(tokens[at]) if at % 2 else self.other_text(tokens[at])
        return "".join(tokens)

    def other_text(self, text):
        if not text:
            return self.pick(["", "", "", "", self.quiet(), self.text()])
        at = self.chance.randrange(len(text) + 1)
        more = self.pick([self.pick(WORDS), self.pick(PHRASES), self.text()])
        return text[:at] + more + text[at + self.pick([0, 1, 5, 500]) :]

    def other_markup(self, token):
        if token.startswith(("<!--", "<script", "<meta", "<link")) and self.chance.random() < 0.5:
            return self.pick([self.quiet(), f"<script>{self.pick(CODE)}</script>", ""])
        if found := list(_ATTRIBUTE.finditer(token)):
            old = self.pick(found)
            new = self.pick([*[self.attribute(old[1].lower())] * 5, self.attribute(), ""])
            return token[: old.start()] + new + token[old.end() :]
        return token if token[1] in "/!" else token.replace(">", self.attribute() + ">", 1)

    def text(self):
        words = self.chance.choices(WORDS, k=self.pick([1, 2, 4, 4, 8, 30]))
        if self.chance.random() < 0.3:
            words[self.pick([0, -1]) :] = [self.pick(PHRASES)]
        return self.pick(["", "", " "]) + " ".join(words) + self.pick(["", "", "\n"])

    def attribute(self, name=None):
        name = name or self.pick([*VALUES, *["class", "id", "href", "nonce"] * 5])
        usual = f' {name}="{self.pick(VALUES[name])}"'
        odd = [usual.replace(name, name.upper()), usual.replace('"', ""), usual.replace("=", " = ")]
        return usual if self.chance.random() < 0.9 else self.pick([*odd, f" {name}"])

    def start(self, tag, *names):
        more = [None] * self.pick([0, 0, 1, 1, 2])
        return f"<{tag}{''.join(map(self.attribute, [*names, *more]))}>"

    def quiet(self):
        return self.pick(
            [
                lambda: f"{self.start('script')}{self.pick(CODE)}</script>",
                lambda: f"{self.start('script', 'type')}{self.pick(CODE)}</script>",
                lambda: f"<style>{self.pick(CODE)}</style>",
                lambda: self.start("meta", "itemprop", "content"),
                lambda: self.start("link", "href"),
                lambda: self.pick(COMMENTS),
            ]
        )()

    def nodes(self, depth, most):
        return "".join(self.node(depth) for _ in range(self.chance.randint(1, most)))

    def node(self, depth):
        kind = self.chance.random()
        if not depth or kind < 0.2:
            return self.text()
        if kind < 0.28:
            return self.quiet()
        if kind < 0.4:
            return self.shape()
        tag = self.pick((BLOCKS if kind < 0.75 else INLINE if kind < 0.93 else ODD).split())
        end = f"</{tag}>" if self.chance.random() < 0.97 else ""
        return f"{self.start(tag)}{self.nodes(depth - 1, 3)}{end}"

    def shape(self):
        start, text = self.start, self.text
        links = "".join(f"{start('a', 'href')}{self.pick(WORDS)}</a> " for _ in range(8))
        icon = self.pick([start("img", "alt", "src"), start("i", "class") + "</i>", start("input")])
        return self.pick(
            [
                f"{start('div')}{links}</div>",
                f"<table><tr>{start('td', 'colspan')}{text()}<td>{icon}<td>{text()}</table>",
                f'<!--$?--><template id="B:0"></template>{text()}<!--/$-->',
                f'<div hidden id="S:0"><p>{text()}</p></div><script>$RC("B:0","S:0")</script>',
                f"{start('button', 'aria-controls')}{text()}</button>",
                f"<div hidden{self.attribute('id')}>{text()}</div>",
                f"<div><p>{text()} cookies</p><button>Accept</button></div>",
                f"<div>© {text()} <a>privacy</a> <a>terms</a></div>",
                f"{start('svg')}<title>{text()}</title>{start('path')}</path></svg>",
                f"<div><span></span><span>✓</span><span>{text()}</span></div>",
                f"{start('iframe', 'srcdoc')}</iframe><textarea>{text()}</textarea>",
            ]
        )
