#!/usr/bin/env python3
"""Prints the licences and notices of the crates that are linked into the programs. `make notices` runs it.

usage: deploy/notices.py TARGET_TRIPLE
"""

import json
import re
import subprocess
import sys
from pathlib import Path

NOTICE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|py|c|h)$)", re.IGNORECASE)
RULE = "=" * 100


def cargo(*args: str) -> str:
    return subprocess.run(["cargo", *args, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def main(triple: str) -> None:
    tree = cargo("tree", "--target", triple, "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", triple))["packages"]
    users_by_text: dict[str, list[str]] = {}
    print("Keyhatch includes Rust's standard library (MIT OR Apache-2.0) and these crates. Their notices follow.\n")
    for package in packages:
        name = f"{package['name']} {package['version']}"
        if package["source"] is None or (package["name"], f"v{package['version']}") not in linked:
            continue
        print(f"{name}: {package['license']}; {'; '.join(filter(None, [*package['authors'], package['repository']]))}")
        folder = Path(package["manifest_path"]).parent
        # A crate that bundles C code has that code's licence further down.
        for path in sorted(folder.rglob("*")):
            if path.is_file() and NOTICE_FILE.match(path.name):
                text = path.read_text("utf-8", "replace").strip()
                users_by_text.setdefault(text, []).append(f"{name}: {path.relative_to(folder)}")
    for text, users in users_by_text.items():
        print("", RULE, *users, RULE, "", text, sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
