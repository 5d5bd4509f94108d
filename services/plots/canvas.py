"""Figures and their look. matplotlib is not thread-safe, so one figure is drawn at a time."""

import io
import logging
import math
import re
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager, ft2font
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from scorewell.services.checkpoints import checkpoint
from scorewell.services.wording import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31", "#7570b3")
FAINT = "#c4c9cf"
INK = "#1f2933"
# More dots than this hide each other, and swell an SVG.
MAX_DOTS = 2000
# In inches. A plot of this width keeps its text readable on a phone.
NARROW = 4.8

_WIDE_FONT_FILES = re.compile(r"NotoSansCJK-Regular|wqy-microhei|wqy-zenhei|PingFang|Arial Unicode|DroidSansFallback")
_LABEL_CHARACTERS = 26
_CHARACTERS_PER_INCH = 13
_KEY_CHARACTERS = 8
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    # A label such as $x_$ is text, not a formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "scorewell",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#7b8794",
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10,
    "grid.color": "#e9ecef",
    "figure.constrained_layout.w_pad": 0.1,
    "figure.constrained_layout.h_pad": 0.08,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_lock = threading.Lock()
_escape_missing_glyphs = False


@cache
def _fonts() -> list[ft2font.FT2Font]:
    """The fonts in use: matplotlib's own, and one with Chinese if the system has one."""
    wide = sorted(path for path in font_manager.findSystemFonts() if _WIDE_FONT_FILES.search(path))[:1]
    for path in wide:
        font_manager.fontManager.addfont(path)
    fonts = [ft2font.FT2Font(path) for path in (font_manager.findfont("DejaVu Sans"), *wide)]
    # An SVG's reader has fonts of its own, and a PNG gets code points for what is missing.
    warnings.filterwarnings("ignore", "Glyph .* missing")
    return fonts


def short(text: str) -> str:
    """A caller's label, fit for an axis. Long ones lose their middle, since they often differ only at the end."""
    text = printable(text)
    if _escape_missing_glyphs:
        text = "".join(c if any(f.get_char_index(ord(c)) for f in _fonts()) else f"\\u{ord(c):04x}" for c in text)
    limit = _LABEL_CHARACTERS if text.isascii() else 2 * _LABEL_CHARACTERS // 3
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def new_axes(figure: Figure | SubFigure, title: str, x: str, y: str, place: tuple[int, int, int] = (1, 1, 1)) -> Axes:
    axes = figure.add_subplot(*place)
    axes.set(title=title, xlabel=x, ylabel=y, axisbelow=True)
    return axes


def legend_below(figure: Figure | SubFigure, handles: Sequence[object], labels: Sequence[str]) -> None:
    """Outside the axes it hides no line. Passing the labels keeps one that starts with an underscore."""
    whole = figure.figure
    room = int(_CHARACTERS_PER_INCH * whole.get_figwidth())
    labels = [textwrap.fill(label, room - _KEY_CHARACTERS) for label in labels]
    if sum(len(label) + _KEY_CHARACTERS for label in labels) <= room:
        columns = len(labels)
    else:
        columns = max(1, room // (max(map(len, labels)) + _KEY_CHARACTERS))
    n_lines = sum(label.count("\n") + 1 for label in labels)
    whole.set_figheight(whole.get_figheight() + 0.19 * math.ceil(n_lines / columns))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)  # type: ignore[call-overload]


@contextmanager
def _turn_to_draw() -> Iterator[None]:
    checkpoint()
    while not _lock.acquire(timeout=0.1):
        checkpoint()
    try:
        yield
    finally:
        _lock.release()


@contextmanager
def _without_font_remarks() -> Iterator[None]:
    """matplotlib logs that a fallback font has no bold. A caller's own plots keep their log."""
    log = logging.getLogger("matplotlib.font_manager")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


def render(draw: Callable[[Figure], None], image_format: str) -> bytes:
    global _escape_missing_glyphs
    with _turn_to_draw(), _without_font_remarks(), mpl.rc_context(_STYLE):
        mpl.rcParams["font.family"] = [*(font.family_name for font in _fonts()), "sans-serif"]
        _escape_missing_glyphs = image_format == "png"
        figure, buffer = Figure((NARROW, 4.1), layout="constrained"), io.BytesIO()
        draw(figure)
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type") if image_format == "svg" else ("Software",))
        figure.savefig(buffer, format=image_format, dpi=150, metadata=blank)
    return buffer.getvalue()
