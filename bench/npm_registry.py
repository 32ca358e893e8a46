"""A stand-in for npm's registry, and a project whose lock file names its packages."""

import base64
import hashlib
import io
import json
import random
import tarfile
from pathlib import Path

import nginx
from lab import Lab

HOST = "registry.npmjs.org"
PACKAGES = 200
MODULES = 8
MODULE_LINES = 200


def start(lab: Lab, cores: str, address: str, project: Path) -> dict[Path, bytes]:
    """Writes the project's two files. Gives every file that an install must make in it."""
    installed: dict[Path, bytes] = {}
    wanted = {f"package-{number}": "1.0.0" for number in range(PACKAGES)}
    manifest = {"name": "app", "version": "1.0.0", "dependencies": wanted}
    locked: dict[str, object] = {"": manifest}
    for name, version in wanted.items():
        files, path = _files(name, version), f"{name}/-/{name}-{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(_pack(files, lab.folder / "registry" / path)).digest()).decode()
        entry = {"version": version, "resolved": f"https://{HOST}/{path}", "integrity": f"sha512-{digest}"}
        locked[f"node_modules/{name}"] = entry
        installed |= {project / "node_modules" / name / file: content for file, content in files.items()}
    project.mkdir()
    (project / "package.json").write_text(json.dumps(manifest))
    (project / "package-lock.json").write_text(json.dumps({"name": "app", "lockfileVersion": 3, "packages": locked}))
    server = f"""
        server {{
            listen {address}:443 ssl http2;
            ssl_certificate cert.pem;
            ssl_certificate_key key.pem;
            ssl_protocols TLSv1.3;
            access_log off;
            default_type application/octet-stream;
            root registry;
            location = /-/npm/v1/security/advisories/bulk {{
                default_type application/json;
                return 200 '{{}}';
            }}
        }}
    """
    nginx.start(lab, "the registry", cores, 443, server)
    return installed


def _files(name: str, version: str) -> dict[str, bytes]:
    draw = random.Random(name).getrandbits
    files = {"package.json": json.dumps({"name": name, "version": version})}
    for number in range(MODULES):
        lines = (f"exports.value_{draw(24):x} = () => {draw(32)};\n" for _ in range(MODULE_LINES))
        files[f"lib/module-{number}.js"] = "".join(lines)
    return {file: text.encode() for file, text in files.items()}


def _pack(files: dict[str, bytes], path: Path) -> bytes:
    path.parent.mkdir(parents=True)
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path.read_bytes()
