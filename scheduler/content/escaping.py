"""Keep a page's text from being read as Markdown, with as few backslashes as that takes.

The converter's own escaping puts one before every hyphen. So text is `protected` on its way in:
characters that may need one become noncharacters, which Unicode reserves for such use. Once the
layout is known, `escaped` turns them back.
"""

import re

SPACES = re.compile(r"[ \t\n\r\f]+")
RESERVED = re.compile("[\ufdd0-\ufdef]")
CODE_END, _IF_LINE_STARTS = "\ufdee", "\ufdef"

_STAND_INS = {char: chr(0xFDD0 + place) for place, char in enumerate("\\`*_[]<~#&!")}
_RESTORED = {
    stand_in: char if char in "&!" else f"\\{char}" for char, stand_in in _STAND_INS.items()
}
_INLINE_MARKUP = re.compile(r"[\\`*\[\]~&!]|<(?! )|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#(?!\w)")
_BLOCK_MARKUP = re.compile(r"\A ?(?:\d*(?=[.)](?: |\Z))|(?=[-+=>|:]))")
_LINE_START = re.compile(rf"^([ >\d.-]*){_IF_LINE_STARTS}", re.MULTILINE)
_ENTITY_OR_IMAGE = re.compile(rf"{_STAND_INS['&']}(?=#?\w+;)|{_STAND_INS['!']}(?=\[)")
_RUN_TOGETHER = re.compile(f"(?<=`){CODE_END}+(?=`)")  # two spans of code would end neither


def protected(text: str) -> str:
    """A piece of text on one line, which may come to stand anywhere outside code."""
    text = SPACES.sub(" ", RESERVED.sub("", text))
    text = _INLINE_MARKUP.sub(lambda match: _STAND_INS[match[0]], text)
    return _BLOCK_MARKUP.sub(rf"\g<0>{_IF_LINE_STARTS}", text)


def escaped(markdown: str) -> str:
    markdown = _LINE_START.sub(r"\1\\", markdown)
    markdown = _RUN_TOGETHER.sub(" ", markdown)
    markdown = _ENTITY_OR_IMAGE.sub(r"\\\g<0>", markdown)
    return RESERVED.sub(lambda match: _RESTORED.get(match[0], ""), markdown)
