"""Finding installed fonts for the scripts that matplotlib's own lack."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> set[str]:
    """Gives each label the fonts that its characters need, and returns those characters that no font has."""
    missing = set()
    for label in figure.findobj(Text):
        unusual = [own for own in label.get_text() if not own.isascii() and not _has(_default(), own)]
        if families := {own: _family_with(own) for own in unusual}:
            label.set_fontfamily(list(dict.fromkeys([*label.get_fontfamily(), *filter(None, families.values())])))
            missing |= {own for own, family in families.items() if not family}
    return missing


@cache
def _default() -> str:
    return font_manager.findfont(font_manager.FontProperties())


def _has(path: str, character: str) -> bool:
    return bool(font_manager.get_font(path).get_char_index(ord(character)))


@cache
def _family_with(character: str) -> str | None:
    return next((font.name for font in _installed() if _has(font.fname, character)), None)


@cache
def _installed() -> list[font_manager.FontEntry]:
    """matplotlib keeps its list for good, so it lacks the fonts that were installed after its first use."""
    manager, paths = font_manager.fontManager, set(font_manager.findSystemFonts())
    for path in sorted(paths - {font.fname for font in manager.ttflist}):
        with suppress(OSError, RuntimeError):  # such as a font of coloured bitmaps
            manager.addfont(path)
    return sorted((font for font in manager.ttflist if font.fname in paths), key=lambda font: font.fname)
