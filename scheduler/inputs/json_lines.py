"""JSON Lines as people save them: also as one array, indented, or with comments between."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from scheduler.inputs.text_files import MAX_LINE

NOT_AN_OBJECT = "not a whole JSON object; is it cut off, or is a comma astray?"

_Line = tuple[int, str]


def values_by_line(
    lines: Iterable[_Line], decode: Callable[[str], Any], longest: int = MAX_LINE
) -> Iterator[tuple[int, list[Any]]]:
    """The values that start on each line, which may be none. None stands for what is not JSON."""
    for line, text in _objects_on_one_line(iter(lines), longest):
        text = text.strip(" \t\x1e[],")
        try:
            values = [] if text.startswith(("#", "//", "```")) else decode(f"[{text}]")
        except (ValueError, RecursionError):
            values = [None]
        yield line, values


def _objects_on_one_line(lines: Iterator[_Line], longest: int) -> Iterator[_Line]:
    """Joins an indented object, whose closing brace stands under its opening one."""
    for line, text in lines:
        if text.strip() == "{":
            closing, parts, size = text.rstrip().replace("{", "}"), [text], 0
            for _, more in lines:
                parts.append(more)
                if more.startswith(closing) or (size := size + len(more)) > longest:
                    break
            text = "".join(parts)
        yield line, text
