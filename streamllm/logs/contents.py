"""What can be selected from a log."""

from typing import Any

from streamllm.logs.base import MessageLog, Table
from streamllm.signals.fields import leaves
from streamllm.signals.grammar import fields_of, prefix_of


def contents(log: Table | MessageLog) -> list[dict[str, Any]]:
    """Each column, or each field of each topic's first message, with the elements of an array."""
    if isinstance(log, Table):
        found = _grouped(log.names)
        for entry in found:
            entry["note"] = "text" if entry["column"] in log.texts else None
        return found
    unseen = set(log.topics())
    firsts: dict[str, dict[Any, Any] | str] = {}
    for topic, _, content in log.messages(unseen):
        if topic in unseen:
            firsts[topic] = content
        if isinstance(content, dict):
            unseen.discard(topic)
        if not unseen:
            break
    return [entry for topic in sorted(firsts) for entry in _fields(topic, firsts[topic])]


def _fields(topic: str, content: dict[Any, Any] | str) -> list[dict[str, Any]]:
    if isinstance(content, str):
        return [{"name": topic, "elements": [], "note": f"cannot be decoded: {content}"}]
    found = _grouped(list(leaves(content, prefix_of(topic))))
    return [{"name": entry["name"], "elements": entry["elements"], "note": None} for entry in found]


def _grouped(names: list[str]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for column, name in enumerate(names):
        (field,) = fields_of([name])
        if field == name or not found or found[-1]["name"] != field:
            found.append({"name": field, "column": column, "elements": []})
        if field != name:
            found[-1]["elements"].append(name[len(field) + 1 : -1])
    return found
