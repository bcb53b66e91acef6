"""Characters that a database cannot hold, and LaTeX that a lost backslash damaged."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_WINDOWS_LINE_END = re.compile("(?<!\r)\r+\n")
_ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\v": "v", "\t": "t", "\r": "r", "\n": "n"}
# Tabs and line breaks are honest text, so they count only before the rest of a known command.
_COMMAND_AFTER = {
    **{control: re.compile(control + "[a-zA-Z]*") for control in "\a\b\f\v"},
    "\t": re.compile(r"\t(?:imes|ext(?:bf|it|rm)?|heta|an|frac|riangle|ilde|herefore|au)(?![a-zA-Z])"),
    "\r": re.compile(r"\r(?:ight(?:arrow)?|ho|floor|ceil|angle)(?![a-zA-Z])"),
    "\n": re.compile(r"\n(?:eq|abla|otin|mid)(?![a-zA-Z.(-])(?! [a-z]{2})"),
}


def make_storable(text: str) -> str:
    """Show each NUL and lone surrogate as U+FFFD. PostgreSQL refuses both."""
    if "\0" in text or not (text.isascii() or _encodes(text)):
        return _UNSTORABLE.sub("\ufffd", text)
    return text


def mend_line_ends(text: str) -> str:
    return _WINDOWS_LINE_END.sub("\n", text) if "\r" in text else text


def find_damaged_command(text: str) -> str:
    """Name a LaTeX command whose backslash and first letter became a control character, if any."""
    for control, pattern in _COMMAND_AFTER.items():
        if control in text and (found := pattern.search(text)):
            return f"\\{_ESCAPES[control]}{found[0][1:20]}"
    return ""


def _encodes(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
