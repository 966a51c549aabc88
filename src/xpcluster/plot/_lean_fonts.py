"""Small copies of fonts, from which a PDF takes its glyphs.

For each PDF matplotlib parses the whole font, with its rules for every script, which takes longer
than the drawing. So the common characters are cut out once, for all the figures of a study.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.font_manager import FontProperties, findfont

# Without the dollar, since a formula may call for any character.
_COMMON = {*map(chr, range(32, 127)), *"\N{MINUS SIGN}\N{PLUS-MINUS SIGN}…µ"} - {"$"}


class LeanFonts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copies: dict[str, tuple[Path, set[str]]] = {}  # each with its characters

    def for_text(self, text: str, font: FontProperties) -> FontProperties:
        """The same font from its copy, if that has all these characters."""
        if not (whole := findfont(font)).lower().endswith(".ttf"):
            return font
        if whole not in self._copies:
            path = self._folder / f"{os.getpid()}-{len(self._copies)}.ttf"
            self._copies[whole] = path, _cut(whole, path)
        path, characters = self._copies[whole]
        if not characters.issuperset(text.replace("\n", "")):
            return font
        lean = font.copy()  # the original is a key in matplotlib's caches
        lean.set_file(path)
        return lean


@contextmanager
def lean_fonts() -> Iterator[LeanFonts]:
    # Windows cannot remove a font that matplotlib keeps open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield LeanFonts(Path(folder))


def _cut(whole: str, copy: Path) -> set[str]:
    """Write the common characters of a font, with their kerning, and return those that it has."""
    from fontTools import subset

    options = subset.Options(legacy_kern=True, name_IDs=["*"], notdef_outline=True)
    with subset.load_font(whole, options, dontLoadGlyphNames=True) as font:
        needed = {"head", "hhea", "maxp", "OS/2", "hmtx", "cmap", "loca", "glyf", "name", "post"}
        needed |= {"cvt ", "fpgm", "prep", "kern" if "kern" in font else "GPOS"}
        for tag in font.reader.tables.keys() - needed:
            del font[tag]  # the subsetter would parse some before it dropped them
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=map(ord, _COMMON))
        subsetter.subset(font)
        font.save(copy)
        return set(map(chr, font.getBestCmap() or ()))
