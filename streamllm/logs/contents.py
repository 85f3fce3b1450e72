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
            entry["text"] = entry["column"] in log.texts
        return found
    names: dict[str, list[str]] = {}
    topics = log.topics()
    for topic, _, content in log.messages(topics):
        if topic not in names and isinstance(content, dict):
            names[topic] = list(leaves(content, prefix_of(topic)))
        if len(names) == len(topics):
            break
    found = _grouped([name for topic in sorted(names) for name in names[topic]])
    return [{"name": entry["name"], "elements": entry["elements"]} for entry in found]


def _grouped(names: list[str]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for column, name in enumerate(names):
        (field,) = fields_of([name])
        if field == name or not found or found[-1]["name"] != field:
            found.append({"name": field, "column": column, "elements": []})
        if field != name:
            found[-1]["elements"].append(name[len(field) + 1 : -1])
    return found
