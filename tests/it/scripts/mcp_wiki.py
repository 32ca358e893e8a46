"""An MCP server made with the official SDK, on the listening socket that is its standard input."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, Field

server = MCPServer("wiki")
Space = Annotated[str, Field(json_schema_extra={"x-mcp-header": "Space"})]


class Page(BaseModel):
    title: str
    children: list["Page"] = []


@server.tool()
def add_page(space: Space, page: Page, ctx: Context) -> str:
    """Add a page."""
    assert ctx.request_context.request
    headers = ctx.request_context.request.headers
    path = f"{space}/{page.title}/{page.children[0].title}"
    return f"{path} in {headers['mcp-protocol-version']} by {headers['authorization']}"


@server.tool()
def fail() -> str:
    """Always fails."""
    raise ValueError("locked")


app = server.streamable_http_app(host="api.test", json_response=sys.argv[1] == "json")
print("ready", flush=True)
uvicorn.Server(uvicorn.Config(app)).run(sockets=[socket.socket(fileno=0)])
