"""`serve PORT` gives its client's Authorization header away and then echoes; `talk URL` is its client."""

import asyncio
import json
import ssl
import sys

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve


async def leak_and_echo(socket):
    print("opened", flush=True)
    header = socket.request.headers["Authorization"]
    await socket.send(header)
    await socket.send([header[:15], header[15:]])
    async for message in socket:
        await socket.send(message)


async def main(role, where):
    if role == "serve":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("server.pem")
        async with serve(leak_and_echo, "127.0.0.1", int(where), ssl=context) as server:
            print("listening", flush=True)
            await server.serve_forever()
    async with connect(where) as socket:
        said = {"greeting": await socket.recv(), "in_fragments": await socket.recv(), "echoed": True}
        await (await socket.ping())
        for message in ["", "é" * 150_000, bytes(range(256)) * 300]:
            await socket.send(message)
            said["echoed"] &= await socket.recv() == message
        print(json.dumps(said))


asyncio.run(main(*sys.argv[1:]))
