"""Keeps generated requests on loopback, and steers some of them past validation to things that exist."""

import zlib

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    body = case.body if isinstance(case.body, dict) else {}
    if case.path.startswith("/api/credentials/"):
        # Saving dials the connector's host, or one that `auth` names. Only the local connector may be dialled.
        body.pop("auth", None)
        if "connector" in body:
            body["connector"] = "api"
    if case.path == "/api/connectors/{id}":
        # Discovery dials a stored MCP server.
        body.pop("server_url", None)
    if zlib.crc32(repr((case.path_parameters, case.body, case.query)).encode()) % 2:
        return
    for key, known in [("connector", "api"), ("workspace", "team"), ("credential", "key"), ("actor", "user_17")]:
        if key in body:
            body[key] = known
    for key, known in [("ref", "fuzzed"), ("grant", "api")]:
        if key in (case.path_parameters or {}):
            case.path_parameters[key] = known
    if case.path.startswith("/api/workspaces/") and case.method != "DELETE":
        case.path_parameters["id"] = "team"
