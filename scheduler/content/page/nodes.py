"""Questions about a page's tree, answered so that many of them still cost time in proportion."""

from collections.abc import Callable, Iterator, Sequence

from selectolax.lexbor import LexborNode

from scheduler.content.page.grounds import text_of


class AncestorCount:
    """Counts a node's ancestors that pass a test, and tests each ancestor only once."""

    def __init__(self, test: Callable[[LexborNode], bool]) -> None:
        self._test = test
        self._counts: dict[int, int] = {}  # with the node itself

    def __call__(self, node: LexborNode) -> int:
        unknown, count = [], 0
        for parent in ancestors(node):
            if parent.mem_id in self._counts:
                count = self._counts[parent.mem_id]
                break
            unknown.append(parent)
        for parent in reversed(unknown):
            count = self._counts[parent.mem_id] = count + self._test(parent)
        return count


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    parent = node.parent
    while parent is not None and parent.is_element_node:
        yield parent
        parent = parent.parent


def outermost(nodes: Sequence[LexborNode], within: int = 0) -> list[LexborNode]:
    """Each node once, less those that lie within more than so many of the others."""
    if len(nodes) < 2:
        return list(nodes)
    by_id = {node.mem_id: node for node in nodes}
    around = AncestorCount(lambda parent: parent.mem_id in by_id)
    return [node for node in by_id.values() if around(node) <= within]


def plain_text(node: LexborNode) -> str:
    return " ".join(text_of(node).split())


def visible_size(text: str) -> int:
    """Roughly the number of visible characters."""
    return len(text.encode(errors="replace").translate(None, b" \t\r\n\f"))


def link_size(node: LexborNode) -> int:
    return sum(visible_size(text_of(link)) for link in outermost(node.css("a")))


def is_links(node: LexborNode, text: str, least: int, share: float) -> bool:
    """Whether so many links make up that share of the node's text."""
    return len(node.css("a")) >= least and link_size(node) >= share * visible_size(text)


def set_text(node: LexborNode, text: str) -> None:
    while (child := node.first_child) is not None:
        child.decompose(recursive=False)
    node.insert_child(text)
