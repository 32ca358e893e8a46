"""Runs KEYHATCH on a terminal of its own, presses Ctrl-C once, and prints what the guest noticed."""

import errno
import fcntl
import json
import os
import pty
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

if sys.argv[1] == "guest":
    interrupts = []
    signal.signal(signal.SIGINT, lambda *_: interrupts.append(1))
    print("press", flush=True)
    while not interrupts:
        time.sleep(0.05)
    time.sleep(0.5)
    try:
        fcntl.ioctl(0, termios.TIOCSTI, b" ")
        typing = "allowed"
    except OSError as error:
        typing = errno.errorcode[error.errno]
    others = [name for name in os.listdir("/dev/pts") if name != "ptmx"]
    seen = {"is_terminal": os.isatty(0), "interrupts": len(interrupts), "typing": typing, "other_terminals": others}
    Path("seen.json").write_text(json.dumps(seen))
    sys.exit()

child, terminal = pty.fork()
if child == 0:
    signal.signal(signal.SIGINT, lambda *_: None)
    run = [sys.argv[1], "run", "--with", "api", "--"]
    subprocess.run([*run, sys.executable, __file__, "guest"], check=True)
    subprocess.run([*run, "bash", "--norc", "-ic", "true; true"], check=True)
    os._exit(0 if os.tcgetpgrp(0) == os.getpgrp() else 1)
said = b""
while b"press" not in said:
    said += os.read(terminal, 1000)
os.write(terminal, b"\x03")
taken_back = os.waitpid(child, 0)[1] == 0
print(json.dumps({**json.loads(Path("seen.json").read_text()), "taken_back": taken_back}))
