"""Put in its place what a server sends apart from it: streamed parts, templates and dialogs."""

import re
from collections.abc import Iterator
from functools import cached_property

from selectolax.lexbor import LexborNode

from scheduler.content.nesting import flat_text
from scheduler.content.page.breaks import BREAK, MarkedSource, mark_breaks
from scheduler.content.page.grounds import (
    current_grounds,
    note_text,
    note_values,
    remove,
    text_of,
    value_of,
)
from scheduler.content.page.nodes import AncestorCount, ancestors, is_links, outermost

MAIN = "main,[role=main]"
_MOST_MOVES = 300  # each can deepen the tree; further parts go to the end of the content
LONGEST_PLACING_SCRIPT = 10_000
_DEEPEST_TEMPLATE = 20
QUOTED_NAME = re.compile(r"""["'`]#?([\w:.-]{1,80})["'`]""")
_BLANK_TO_FILL = re.compile(r"\{\{|\$\{|\[\[")
UNDISPLAYED = re.compile(r"display\s*:\s*none")
CONTROLS = ("aria-controls", "popovertarget", "commandfor", "data-target", "data-bs-target")


def is_hidden(node: LexborNode) -> bool:
    return "hidden" in node.attrs or bool(UNDISPLAYED.search(node.attrs.get("style") or ""))


def place_parts(body: LexborNode, page: MarkedSource) -> None:
    """Do what the browser, or a few lines of script, would do before the reader sees the page."""
    if page.may_hold("iframe"):
        for frame in body.css("iframe[srcdoc]"):
            source = mark_breaks((frame.attrs.get("srcdoc") or "").encode()).source
            frame.replace_with(BREAK + flat_text(source) + BREAK)
    parts = _SentParts(body)
    if page.may_hold("template"):
        parts.open_templates()
    if page.may_hold("script") or page.may_hold("template"):
        parts.move_to_targets()


def pull_in_panels(content: list[LexborNode], body: LexborNode, page: MarkedSource) -> None:
    """Append to the content the dialogs and panels elsewhere that its own buttons open."""
    names = [name for name in CONTROLS if page.may_set(name)]
    names = [name for name in names if not name.endswith("target") or name.encode() in page.source]
    if any(node.id and (node.tag == "dialog" or is_hidden(node)) for node in body.iter()):
        names.append("href")
    selector = ",".join(f"[{name}]" for name in names)
    wanted = {
        target.removeprefix("#")
        for root in (content if names else ())
        for control in root.css(selector)
        for name in names
        for target in value_of(control, name).split()
    }
    if not wanted:
        return
    note_values(wanted)
    roots = {root.mem_id for root in content}
    in_content = AncestorCount(lambda parent: parent.mem_id in roots)
    around = roots | {parent.mem_id for parent in ancestors(content[-1])}
    panels = [n for n in body.css("[id]") if n.id in wanted and n.mem_id not in around]
    for panel in outermost([panel for panel in panels if not in_content(panel)]):
        if not is_links(panel, text_of(panel), 3, 0.6) and panel.css_first(MAIN) is None:
            content[-1].insert_child(panel, move=True)


class _SentParts:
    """The parts of one page that wait, hidden or in a template, to be put somewhere."""

    def __init__(self, body: LexborNode) -> None:
        self._body = body
        self._moves = 0

    @cached_property
    def _by_id(self) -> dict[str | None, LexborNode]:
        return {node.id: node for node in reversed(self._body.css("[id]"))}

    @cached_property
    def _main(self) -> LexborNode | None:
        return self._body.css_first(MAIN)

    def open_templates(self) -> None:
        """Make ordinary children of the content of each template that is meant to be shown."""
        waiting = [self._body]
        for _ in range(_DEEPEST_TEMPLATE):
            fragments = [fragment for node in waiting for fragment in node.template_fragments()]
            waiting = []
            for fragment in fragments:
                template = fragment.parent
                if template is None or _BLANK_TO_FILL.search(fragment.text()):
                    continue
                if not (template.attributes or _target_of(template)):
                    continue  # nothing can refer to it
                holder = self._body.parser.create_node("slot")
                for name in ("id", "for"):
                    if value := value_of(template, name):
                        holder.attrs[name] = value
                children = list(fragment.iter(include_text=True))
                if children:
                    template.replace_with(holder, move=True)
                    for child in children:
                        holder.insert_child(child, move=True)
                    waiting.append(holder)

    def move_to_targets(self) -> None:
        """A streamed part is a child of the body. It, or a script after it, names its place."""
        waiting: dict[str, LexborNode] = {}
        last = None
        for node in list(self._body.iter()):
            if node.tag == "script":
                if waiting and len(code := node.text_lexbor()) <= LONGEST_PLACING_SCRIPT:
                    self._follow(QUOTED_NAME.findall(code), waiting, last)
            elif target := _target_of(node):
                note_values([target])
                self._move(node, self._by_id.get(target))
            elif node.tag == "slot" or (node.is_element_node and is_hidden(node)):
                part = node if node.id else node.css_first("[id]")  # rows come in a hidden table
                if part is not None and part.id:
                    waiting[value_of(part, "id")] = part
                    if grounds := current_grounds():
                        grounds.parts.add(part.id)
            last = node.id

    def _follow(self, names: list[str], waiting: dict[str, LexborNode], last: str | None) -> None:
        for at, name in enumerate(names):
            if name in waiting:
                beside = (*names[max(at - 1, 0) : at], *names[at + 1 : at + 2], f"pl-{name}")
                note_values(beside)
                targets = [self._by_id[n] for n in beside if n in self._by_id and n not in waiting]
                if targets or name == last:
                    self._move(waiting.pop(name), targets[0] if targets else None)

    def _move(self, part: LexborNode, target: LexborNode | None) -> None:
        self._moves += 1
        note_text(part)  # its target may be one whose text is lost
        if target is None or self._moves > _MOST_MOVES:
            target = self._main
        if target is None or part.mem_id in (n.mem_id for n in (target, *ancestors(target))):
            return
        children = list(part.iter(include_text=True))
        if target.tag != "template":
            for child in children:
                target.insert_child(child, move=True)
        elif target.parent is not None:
            for stand_in in list(_fallback_after(target)):
                remove(stand_in)
            for child in children:
                target.insert_before(child, move=True)


def _target_of(node: LexborNode) -> str | None:
    """The id that a part gives for its own place."""
    if node.tag == "template" and node.parent is not None and node.parent.tag == "turbo-stream":
        node = node.parent
    if node.tag in ("turbo-stream", "template", "slot"):
        return node.attrs.get("target") or node.attrs.get("for")
    return None


def _fallback_after(placeholder: LexborNode) -> Iterator[LexborNode]:
    """What React shows, between the comments `$?` and `/$`, until the part arrives."""
    before, node = placeholder.prev, placeholder.next
    depth = int(before is not None and before.is_comment_node and before.comment_content == "$?")
    while depth and node is not None:
        if node.is_comment_node and (mark := node.comment_content):
            depth += mark.startswith("$") - (mark == "/$")
        yield node
        node = node.next
