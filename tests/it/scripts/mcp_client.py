"""Connects Python's MCP client in MODE, lists the tools, makes CALLS, and prints all that it learnt as JSON."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(mode: str, calls: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['NH_CALL_TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(streamable_http_client(os.environ["NH_MCP_URL"], http_client=http), mode=mode) as client,
    ):
        tools = (await client.list_tools()).tools
        results = [await client.call_tool(name, arguments) for name, arguments in json.loads(calls)]
        learnt = {"version": client.protocol_version, "tools": tools, "results": results}
        print(json.dumps(learnt, default=lambda model: model.model_dump(mode="json", by_alias=True, exclude_none=True)))


asyncio.run(main(*sys.argv[1:]))
