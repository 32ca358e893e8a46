"""Runs `KEYHATCH serve` in the background of a terminal with `stty tostop`, and prints what it logs as it starts."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios

child, terminal = pty.fork()
if child == 0:
    settings = termios.tcgetattr(0)
    settings[3] |= termios.TOSTOP
    termios.tcsetattr(0, termios.TCSANOW, settings)
    signal.signal(signal.SIGTTOU, signal.SIG_DFL)
    gateway = subprocess.Popen([sys.argv[1], "serve"], process_group=0)
    os.read(0, 1)
    gateway.kill()
    gateway.wait()
    os._exit(0)
said = b""
while b"listening" not in said and select.select([terminal], [], [], 30)[0]:
    said += os.read(terminal, 1000)
os.write(terminal, b"\n")
os.waitpid(child, 0)
print(said.decode())
