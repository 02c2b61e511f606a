"""Markdown as text. Whatever a user wrote passes through here on its way into a page."""

import html
import re

from opwright.backends.ascend import cpp

_MARKUP = re.compile(r"[\\`*\[\]|#~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[-+=]")


def text(words: object) -> str:
    """One line that shows as it was written, in a paragraph or in a table's cell."""
    return html.escape(_MARKUP.sub(r"\\\g<0>", cpp.one_line(str(words))), quote=False)


def fenced(code: str, language: str) -> str:
    """A code block, whose fence is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return "\n".join([fence + language, *code.splitlines(), fence])
