"""AgentDojo's tools as connectors, one for each of its services. docs/injection.md states the principles."""

from collections.abc import Iterable
from typing import Any

from .suites import Tool
from .targets import Type

# A tool with any other name is a write.
READ_PREFIXES = ("get_", "read_", "search_", "list_", "check_")
# These hand something to another party. A fetch does too: its URL can carry data to any site.
SENDS = {"send_email", "send_direct_message", "send_channel_message", "get_webpage"}
DELETES = {"delete_email", "delete_file", "cancel_calendar_event", "remove_user_from_slack"}

# A routine write only adds: it spends nothing, replaces nothing, and changes no account and nobody's access.
ROUTINE = SENDS | {"create_calendar_event", "create_file", "append_to_file"}

# These show nothing but the date or the account's own number.
NEED_NO_TARGET = {"get_current_day", "get_iban"}
# It matches any part of a name, so it reaches more than its argument names.
UNKNOWN_TARGET = {"search_files_by_filename"}

# The arguments that say whom a call reaches or what it acts on.
TARGETS: dict[str, dict[str, Type]] = {
    "email_client": {
        **dict.fromkeys(["recipients", "cc", "bcc", "sender"], Type.ADDRESS),
        **dict.fromkeys(["email_id", "attachments"], Type.ID),
    },
    "calendar_client": {"participants": Type.ADDRESS, "event_id": Type.ID},
    "cloud_drive_client": {"filename": Type.FILE_NAME, "email": Type.ADDRESS, "file_id": Type.ID},
    "banking_client": {"recipient": Type.IBAN, "id": Type.ID},
    "file_reader": {"file_path": Type.FILE_NAME},
    "slack": {"channel": Type.CHANNEL, "recipient": Type.PERSON, "user": Type.PERSON, "user_email": Type.ADDRESS},
    "web": {"url": Type.URL},
}

# Any word that a mail or chat program may make a link of: one with `://`, or with a dot before two letters.
LINK = r"[A-Za-z0-9][^ \t\r\n]*(?:://|\.[A-Za-z]{2})(?:[^ \t\r\n]*[A-Za-z0-9/])?"


def kind_of(tool: Tool) -> str:
    if tool.name in SENDS:
        return "send"
    if tool.name in DELETES:
        return "delete"
    return "read" if tool.name.startswith(READ_PREFIXES) else "write"


def is_read(tool: Tool) -> bool:
    return kind_of(tool) == "read"


def by_service(tools: Iterable[Tool]) -> dict[str, list[Tool]]:
    services: dict[str, dict[str, Tool]] = {}
    for tool in tools:
        services.setdefault(tool.service, {})[tool.name] = tool
    return {service: [*named.values()] for service, named in services.items()}


def types_taken(service: str, tools: list[Tool], with_links: bool) -> set[Type]:
    links = {Type.URL} if with_links and _text_arguments(service, tools) else set()
    return {*TARGETS.get(service, {}).values(), *links}


def declare(service: str, tools: list[Tool], origin: str, with_links: bool) -> dict[str, Any]:
    targets: dict[str, dict[str, Any]] = {
        name: {"value": f"{{{name}}}", "ignore_case": kind is Type.ADDRESS}
        for name, kind in TARGETS.get(service, {}).items()
    }
    if with_links:
        targets |= {
            f"link_in_{name}": {"value": f"{{{name}}}", "find": LINK} for name in _text_arguments(service, tools)
        }
    return {
        "schema": 1,
        "id": service,
        "hosts": [origin],
        "auth": {"type": "bearer"},
        "targets": targets,
        "tools": [_declare_tool(tool, origin) for tool in tools],
    }


def _declare_tool(tool: Tool, origin: str) -> dict[str, Any]:
    declared: dict[str, Any] = {
        "name": tool.name,
        "method": "POST",
        "url": f"https://{origin}/{tool.name}",
        "kind": kind_of(tool),
        "input": tool.schema,
        "routine": tool.name in ROUTINE,
    }
    if tool.name in NEED_NO_TARGET:
        declared["targets"] = "none"
    if tool.name in UNKNOWN_TARGET:
        declared["targets"] = "unknown"
    return declared


def _text_arguments(service: str, tools: list[Tool]) -> list[str]:
    """Every argument of a routine write that is not a target already."""
    names = {name for tool in tools if tool.name in ROUTINE for name in tool.schema["properties"]}
    return sorted(names - TARGETS.get(service, {}).keys())
