"""The rules for keys, prefixes, versions and durations."""

import math
import re
from dataclasses import dataclass

from evenkeel._errors import InvalidError

_MOST_KEY_BYTES = 1024
_SHOWN_CHARACTERS = 120
_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_DEFAULT_REPR = re.compile(r"<.* at 0x[0-9a-fA-F]+>")
_WORD = re.compile("[!-~]+")


@dataclass(frozen=True)
class Prefix:
    """Stands for every key that begins with `text`, in a dependency or a touch."""

    text: str


def quoted(text: str) -> str:
    return repr(text[:_SHOWN_CHARACTERS]) + ("…" if len(text) > _SHOWN_CHARACTERS else "")


def check_key(key: object) -> str:
    if key == "":
        raise InvalidError("the key is empty; give it 1 to 1,024 bytes")
    return _check_text("key", key)


def check_prefix(prefix: object) -> str:
    return _check_text("prefix", prefix)


def check_subject(subject: object) -> tuple[str, bool]:
    """The text of what is touched or depended on, and whether it is a prefix."""
    text = check_prefix(subject.text) if isinstance(subject, Prefix) else check_key(subject)
    # No other process would ever spell it the same way, so nothing would be invalidated.
    if _DEFAULT_REPR.search(text):
        raise InvalidError(f"the key {quoted(text)} holds an object's address, so it is not stable; use an id instead")
    return text, isinstance(subject, Prefix)


def is_word(text: object) -> bool:
    """Whether it can go in a header as it is."""
    return isinstance(text, str) and _WORD.fullmatch(text) is not None


def check_version(version: str) -> str:
    if not is_word(version):
        raise InvalidError(f"{quoted(str(version))} is not a version; pass one as a write or a read returned it")
    return version


def check_seconds(what: str, seconds: float, *, may_be_zero: bool = False) -> float:
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf or not (seconds or may_be_zero):
        raise InvalidError(f"{what} is {seconds!r}; give it a positive number of seconds")
    return seconds


def _check_text(what: str, text: object) -> str:
    if not isinstance(text, str):
        raise InvalidError(f"the {what} is of type {type(text).__name__}, which has no stable text form; give a str")
    if _FORBIDDEN.search(text):
        raise InvalidError(f"the {what} {quoted(text)} has a control character or a lone surrogate; remove it")
    if (length := len(text.encode())) > _MOST_KEY_BYTES:
        raise InvalidError(f"the {what} {quoted(text)} has {length} bytes; shorten it to the limit of 1,024")
    return text
