"""Runs a server inside a fresh network namespace, and joins it to the listening socket on standard input."""

import asyncio
import fcntl
import os
import socket
import struct
import subprocess
import sys

PORT = 3001
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while piece := await reader.read(65536):
            writer.write(piece)
            await writer.drain()
    finally:
        writer.close()


async def join(outer_reader: asyncio.StreamReader, outer_writer: asyncio.StreamWriter) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", PORT)
    await asyncio.gather(copy(outer_reader, writer), copy(reader, outer_writer), return_exceptions=True)


async def main() -> None:
    while socket.socket().connect_ex(("127.0.0.1", PORT)):
        await asyncio.sleep(0.05)
    server = await asyncio.start_server(join, sock=socket.socket(fileno=0))
    print("ready", flush=True)
    await server.serve_forever()


fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, env={**os.environ, "PORT": str(PORT)})
asyncio.run(main())
