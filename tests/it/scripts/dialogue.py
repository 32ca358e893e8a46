"""Runs a command on a terminal. DIALOGUE is a JSON list of pairs: a text to wait for, and the keys to press then."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import sys
import termios
import time

ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=]*[a-zA-Z]")
# A program takes keys that come closer together than this for a paste.
TYPING_PAUSE = 0.3

dialogue: list[list[str]] = json.loads(sys.argv[1])
child, terminal = pty.fork()
if child == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 160, 0, 0))
    os.execvp(sys.argv[2], sys.argv[2:])

shown, since, deadline = b"", 0, time.monotonic() + 90
while select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0] and time.monotonic() < deadline:
    try:
        piece = os.read(terminal, 65536)
    except OSError:
        break
    shown += piece
    if b"\x1b[6n" in piece:
        os.write(terminal, b"\x1b[1;1R")
    if dialogue and dialogue[0][0].encode() in ESCAPES.sub(b"", shown[since:]):
        time.sleep(TYPING_PAUSE)
        os.write(terminal, dialogue.pop(0)[1].encode())
        since = len(shown)
else:
    os.kill(child, signal.SIGKILL)

print(ESCAPES.sub(b"", shown).decode(errors="replace"))
status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
sys.exit(f"status {status}, and still waiting for {dialogue}" if status or dialogue else 0)
