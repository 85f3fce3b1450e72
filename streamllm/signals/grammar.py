"""The grammar of a selection, and which of a list of names each of its terms means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase

from streamllm.compiled.join import MAX_ORDER
from streamllm.errors import SettingError

DEFAULT_TOPIC = "sample"
DEFAULT_TAU = 0.01
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

_TOPIC = r"[\w/~-]+"
_RANGE = re.compile(r"(-?\d+)?:(-?\d+)?")
_INDEX = re.compile(r"-?\d+")
_PICKS = re.compile(r"(.+)\[([^\[\]]*)\]")


class NoMatchError(SettingError):
    """A term names nothing that is there."""


@dataclass(frozen=True)
class Term:
    """One item of a selection: what it names, and how often `d()` is applied to that."""

    text: str
    order: int = 0
    tau: float = DEFAULT_TAU

    def name(self, source: str) -> str:
        """The name under which a model knows one of the term's values."""
        smoothing = "" if self.tau == DEFAULT_TAU else f", {self.tau:g}"
        return "d(" * self.order + source.lstrip("/") + smoothing + ")" * self.order


@dataclass(frozen=True)
class Selections:
    """The options that say which signals a model sees, as the user typed them."""

    x: str
    y: str | None = None
    query: str | None = None
    learn_if: str | None = None
    time: str | None = None
    max_age: float = 0.1

    def __post_init__(self) -> None:
        if not self.max_age > 0:
            raise SettingError(f"--max-age is {self.max_age}, but must be above 0 seconds")

    def terms(self) -> dict[str, list[Term]]:
        """The terms of each role. The switch comes first, as the joining rule expects."""
        texts = {"learn-if": self.learn_if, "x": self.x, "y": self.y, "query": self.query}
        return {role: [] if text is None else parse(text, role) for role, text in texts.items()}

    def clock(self) -> tuple[str | None, float | None]:
        """The time field, and its unit in seconds if it was given, as in `stamp:ms`."""
        field, _, unit = (self.time or "").rpartition(":")
        return (field, TIME_UNITS[unit]) if field and unit in TIME_UNITS else (self.time, None)


def parse(selection: str, role: str) -> list[Term]:
    return [_term(item, role) for item in _items(selection, role)]


def _items(text: str, role: str) -> list[str]:
    """Split at the commas outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    if depth or not all(item.strip() for item in items):
        fault = "an unclosed bracket" if depth else "an empty item"
        raise SettingError(f"--{role} {text!r} has {fault}; write it like joints.q,imu.gyro[0:2]")
    return [item.strip() for item in items]


def _term(text: str, role: str) -> Term:
    order, tau = 0, DEFAULT_TAU
    while text.startswith("d(") and text.endswith(")"):
        inner, *rest = _items(text[2:-1], role)
        if len(rest) > 1 or (rest and not re.fullmatch(r"\d*\.?\d+(e-?\d)?", rest[0])):
            raise SettingError(f"--{role} {text}: write d(FIELD), or d(FIELD, SECONDS) to smooth")
        text, order, tau = inner, order + 1, float(rest[0]) if rest else tau
    if order > MAX_ORDER:
        raise SettingError(f"--{role} nests d() {order} deep, but the limit is {MAX_ORDER}")
    return Term(text, order, tau)


def split_topic(name: str) -> tuple[str, str]:
    """The topic that a name belongs to, and the prefix that the topic's fields have in names."""
    if found := re.match(rf'/?({_TOPIC})\.|/({_TOPIC})/|"/?([^"]+)"\.', name):
        return found[1] or found[2] or found[3], found[0].lstrip("/")
    return DEFAULT_TOPIC, ""


def prefix_of(topic: str) -> str:
    """How a selection begins on this topic: in quotes if it has a dot, say."""
    return f"{topic}." if re.fullmatch(_TOPIC, topic) else f'"{topic}".'


def select(text: str, names: Sequence[str]) -> list[int]:
    """The places in `names` that a term means. A name that is spelled out wins over any syntax."""
    text, names = text.lstrip("/"), [name.lstrip("/") for name in names]
    everything = list(range(len(names)))
    if (count := names.count(text)) > 1:
        raise SettingError(f"{count} columns are named {text!r}; select by number, as in 0:3")
    if count:
        return [names.index(text)]
    if _RANGE.fullmatch(text) or _INDEX.fullmatch(text):
        return _pick(text, everything, "the row")
    if found := _family(text, names):
        return found
    base, picks = split.groups() if (split := _PICKS.fullmatch(text)) else (text, "")
    if not (found := _family(base, names)):
        raise NoMatchError(f"nothing is named {text!r}{suggest(base, names)}")
    chosen = []
    for pick in map(str.strip, picks.split(",")):
        if _RANGE.fullmatch(pick) or _INDEX.fullmatch(pick):
            chosen += _pick(pick, found, base)
        elif named := [i for i in found if _matches(names[i], f"{base}[{pick}]")]:
            chosen += named
        else:
            raise NoMatchError(f"{base} has no {pick!r}, only {listing([names[i] for i in found])}")
    return chosen


def _matches(name: str, glob: str) -> bool:
    return fnmatchcase(name, glob.replace("[", "[[]"))


def _family(text: str, names: list[str]) -> list[int]:
    """The names that match a glob, or are the elements or fields of what it matches."""
    if "*" in text or "?" in text:
        globs = [text, f"{text}[*", f"{text}.*", f"{text}/*"]
        return [i for i, name in enumerate(names) if any(_matches(name, g) for g in globs)]
    parts = tuple(text + mark for mark in "[./")
    return [i for i, name in enumerate(names) if name == text or name.startswith(parts)]


def _pick(pick: str, among: list[int], whole: str) -> list[int]:
    """As Python indexes and slices, except that reaching past the end is an error."""
    bounds = [int(bound) if bound else None for bound in pick.split(":")]
    is_range = len(bounds) == 2
    if all(bound is None or -len(among) <= bound < len(among) + is_range for bound in bounds):
        chosen = among[slice(*bounds)] if is_range else [among[int(pick)]]
        if chosen:
            return chosen
    raise SettingError(f"{pick} is outside {whole}, whose {len(among)} values are 0:{len(among)}")


def fields_of(names: Sequence[str]) -> list[str]:
    """The names with each array's elements merged into one."""
    return list(dict.fromkeys(re.sub(r"(?<=\S)\[[^\[\]]*\]$", "", name) for name in names))


def listing(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:80]) for name in names[:most]) + more if names else "nothing"


def suggest(text: str, names: Sequence[str]) -> str:
    """The end of an error message: the nearest names, or else what there is."""
    fields = fields_of(names)
    by_lowercase = {field.lower(): field for field in fields}
    if nearest := get_close_matches(text.lower(), by_lowercase, n=3):
        return f"; the nearest names are {listing([by_lowercase[name] for name in nearest])}"
    return f"; there is {listing(fields)}"
