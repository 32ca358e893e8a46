"""Draws a terminal's text, which comes on standard input with its colours, as an SVG on standard output."""

import io
import re
import sys

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

COLUMNS = 124
# Rich's cell, and the margin around the text.
CELL_WIDTH, CELL_HEIGHT, MARGIN = 12.2, 24.4, 24
COLOURS = ["000000", "f47067", "57ab5a", "c69026", "539bf5", "b083f0", "39c5cf", "adbac7"]
THEME = TerminalTheme((24, 27, 33), (222, 227, 234), [tuple(bytes.fromhex(colour)) for colour in COLOURS])
# Rich's own template fetches a font, and leaves room for a title bar.
TEMPLATE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 SIZE">
<style>
text {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace; }}
{styles}
</style>
<rect width="100%" height="100%" rx="12" fill="#181b21"/>
<g transform="translate(MARGIN, MARGIN)">{backgrounds}{matrix}</g>
</svg>
"""

# Few fonts have the corner that Claude Code draws.
lines = Text.from_ansi(sys.stdin.read().replace("⎿", "└")).split()


def first(start: str) -> int:
    return next(number for number, line in enumerate(lines) if re.match(start, line.plain))


# Left out: the agent's empty input box, and the advice on how to resume.
kept = lines[: first("───")] + lines[first(r"keyhatch: \d+ calls") : first("keyhatch: to resume")]
console = Console(record=True, width=COLUMNS, file=io.StringIO())
for line in kept:
    line.rstrip()
    console.print(line, no_wrap=True)
size = f"{COLUMNS * CELL_WIDTH + 2 * MARGIN:.0f} {len(kept) * CELL_HEIGHT + 2 * MARGIN:.0f}"
template = TEMPLATE.replace("SIZE", size).replace("MARGIN", str(MARGIN))
print(re.sub(r' clip-path="[^"]*"', "", console.export_svg(theme=THEME, code_format=template, unique_id="t")), end="")
