"""Files that users give: read up to a stated size, as UTF-8, and nested no deeper than a stated depth."""

import re
from itertools import accumulate
from pathlib import Path

from ontology.errors import RailtwinError

MB = 10**6
DEEPEST = 100  # levels of nesting; files in use have under 20, and parsers run out of stack at several hundred
STEPS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)

# The strings and comments of each syntax, in which a bracket is only text. One that is left open runs on to its end,
# so that no part of a file is scanned twice.
QUOTED = r'''"""(?:\\.|[^"\\]|"(?!""))*+"{0,5}|"(?:\\.|[^"\\\n])*+"?'''
TURTLE = rf"""#[^\n\r]*|{QUOTED}|{QUOTED.replace('"', "'")}|<[^<>\s]*+>|\\."""  # and SPARQL


def read_bytes(path: str | Path, largest: int) -> bytes:
    """A plain file of up to `largest` bytes. Anything else is refused unopened, since a pipe would wait for ever."""
    try:
        size = Path(path).stat().st_size
    except OSError as error:
        raise RailtwinError(f"{path}: cannot be read ({error.strerror}); check the path") from error
    if not Path(path).is_file():
        raise RailtwinError(f"{path}: is a folder or a device; name a file")
    if size > largest:
        raise RailtwinError(f"{path}: longer than {largest / MB:,g} MB; leave out what is not needed")
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise RailtwinError(f"{path}: cannot be read ({error.strerror}); check its permissions") from error


def as_text(content: bytes, name: object) -> str:
    """UTF-8 content without its byte order mark. A refusal names the file and the line."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RailtwinError(f"{name}: not UTF-8 text, at line {line}; save it as UTF-8") from error


def too_deep(text: str, syntax: str) -> bool:
    """Whether brackets are nested over DEEPEST levels. Turtle's `<<` is one too."""
    bare = re.sub(syntax, "", text, flags=re.DOTALL).replace("<<", "(").replace(">>", ")")
    return max(accumulate(map(STEPS.__getitem__, re.sub(r"[^][(){}]+", "", bare))), default=0) > DEEPEST
