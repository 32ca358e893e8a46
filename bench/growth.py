"""The admin API on a large store, beside one a tenth of its size."""

import http.client
import json
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import keyhatch
import report
from lab import PATIENCE_SECONDS, Failure, Lab
from upstream import Upstream

TARGET = 1.5
WORKSPACES, RECORDS = 10_000, 1_000_000
REQUESTS_A_RUN = 30
PAGE = 100
# The records are a hundred a second, and end at this Unix time.
END = 1_700_000_000
A_MINUTE_BEFORE_END = datetime.fromtimestamp(END - 60, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

# Each filter, and the size of its first page in either store.
FILTERS = {
    "order=newest": PAGE,
    f"since={A_MINUTE_BEFORE_END}": PAGE,
    "command=cmd_1500": 50,
    "workspace=w7": PAGE,
    "workspace=w7&order=newest": PAGE,
    "workspace=idle": 0,
    "actor=user_7": PAGE,
    "actor=nobody": 0,
    "session=session_1500": 50,
    "connector=api_1": PAGE,
    "connector=unused": 0,
    "tool=read_1_0&order=newest": PAGE,
    "tool=rare": 10,
    "connector=api_1&tool=read_2_0": 0,
    "outcome=ok": PAGE,
    "mutating=true": PAGE,
    "outcome=not_granted": PAGE,
    "outcome=call_ceiling": 10,
    "outcome=unknown": 10,
    "workspace=w7&outcome=upstream_timeout": 0,
    "connector=api_1&outcome=upstream_error&order=newest": 0,
    f"connector=api_2&outcome=upstream_error&since={A_MINUTE_BEFORE_END}": 15,
}


@dataclass(frozen=True)
class Client:
    connection: http.client.HTTPConnection
    token: str

    def send(self, method: str, path: str, body: object = None, status: int = 200) -> tuple[float, Any]:
        """Gives the milliseconds that it took, and the response."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        encoded, began = None if body is None else json.dumps(body).encode(), time.perf_counter()
        self.connection.request(method, path, encoded, headers)
        response = self.connection.getresponse()
        text, took = response.read(), time.perf_counter() - began
        if response.status != status:
            raise Failure(f"{method} {path} gave {response.status}: {text[:300]!r}")
        return took * 1e3, json.loads(text)


def changes(lab: Lab, api: Upstream, rounds: int, _seconds: int) -> None:
    gateways = [_serve_workspaces(lab, api, count) for count in (WORKSPACES, WORKSPACES // 10)]

    def change(admin: Client, guest: Client, number: int) -> float:
        is_granted = number % 2 == 1
        took, _ = admin.send("PUT", "/api/workspaces/w7", _workspace(7, "get_ticket" if is_granted else "export"))
        guest.send("POST", "/connector", keyhatch.CALL, 200 if is_granted else 403)
        return took

    subjects = [partial(change, _admin(each), _client(lab, each.guest, each.token("w7"))) for each in gateways]
    print()
    _compare(f"a change of one workspace among {WORKSPACES:,}", subjects, rounds)


def lists(lab: Lab, api: Upstream, rounds: int, _seconds: int) -> None:
    gateways = [_serve_records(lab, api, count) for count in (RECORDS, RECORDS // 10)]
    admins = [_admin(gateway) for gateway in gateways]

    def first_page(admin: Client, query: str, _number: int) -> float:
        took, page = admin.send("GET", f"/api/calls?{query}")
        wanted = {pair for pair in query.split("&") if not pair.startswith(("order=", "since="))}
        found = [{f"{key}={value}".lower() for key, value in call.items()} for call in page["items"]]
        if len(found) != FILTERS[query] or not all(wanted <= fields for fields in found):
            raise Failure(f"calls?{query} did not give {FILTERS[query]} calls that match, but {len(found)} calls")
        return took

    print(f"\nThe first page of calls among {RECORDS:,}:")
    for query in FILTERS:
        _compare(query, [partial(first_page, admin, query) for admin in admins], rounds)


def _compare(what: str, subjects: list[partial[float]], rounds: int) -> None:
    """The two take turns, so that drift hits both."""

    def run() -> list[float]:
        turns = [[subject(number) for subject in subjects] for number in range(REQUESTS_A_RUN)]
        return [median(times) for times in zip(*turns, strict=True)]

    runs = [run() for _ in range(rounds)]
    what = f"{what} ({median(large for large, _ in runs):.2f} ms), times that among a tenth"
    report.at_most(what, [large / small for large, small in runs], TARGET)


def _client(lab: Lab, address: str, token: str) -> Client:
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)
    return Client(lab.cleanup.enter_context(closing(connection)), token)


def _admin(gateway: keyhatch.Gateway) -> Client:
    token = (gateway.lab.folder / gateway.process.name / "state/admin-token").read_text().strip()
    return _client(gateway.lab, gateway.admin, token)


def _workspace(number: int, tool: str) -> dict[str, object]:
    grant = {"connector": "tracker", "credential": f"cred_{number}", "tools": [tool]}
    return {"actor": f"user_{number}", "connectors": [grant]}


def _serve_workspaces(lab: Lab, api: Upstream, count: int) -> keyhatch.Gateway:
    """Each workspace is stored, and has an actor and a credential of its own."""
    config = keyhatch.write_files(lab, str(count), api) / "keyhatch.yaml"
    credentials = (
        f"  cred_{n}: {{ connector: tracker, fields: {{ token: {{ file: secret }} }} }}\n" for n in range(count)
    )
    config.write_text(config.read_text().replace("credentials:\n", "credentials:\n" + "".join(credentials)))
    workspaces = {f"w{number}": _workspace(number, "get_ticket") for number in range(count)}
    gateway = keyhatch.serve(lab, str(count))
    gateway.cli("workspace", "import", str(lab.write("workspaces.json", json.dumps({"workspaces": workspaces}))))
    return gateway


def _serve_records(lab: Lab, api: Upstream, count: int) -> keyhatch.Gateway:
    keyhatch.start(lab, str(count), api).process.stop()
    database = lab.folder / str(count) / "state/keyhatch.db"
    _add_records(database, count)
    gateway, began = keyhatch.serve(lab, str(count)), time.monotonic()
    with closing(sqlite3.connect(database)) as store:

        def spanned() -> int:
            return int(store.execute("SELECT spanned FROM tallied").fetchall()[0][0])

        while (reached := spanned()) < store.execute("SELECT seq FROM tallied").fetchall()[0][0]:
            gateway.process.wait_until("index the records", lambda: spanned() > reached)
    print(f"The gateway indexed {count:,} records in {time.monotonic() - began:.1f} s.")
    return gateway


def _add_records(database: Path, count: int) -> None:
    """Twenty commands run at a time, each with 50 calls, in 500 workspaces. One call in eleven writes.

    Ten calls have a rare tool and outcome, and ten writes never ended. The gateway indexes them as after an upgrade.
    """
    record = """'{"id":"%s","time":"%s","command":"cmd_%d","workspace":"w%d","actor":"user_%d","session":"session_%d",'
        || '"door":"shim","connector":"api_%d","grant":"api","tool":"%s","credential":"cred_tracker","method":"GET",'
        || '"host":"api.test","path":"/projects/web/tickets/%d","resource":{"project":"web"},"mutating":%s,'
        || '"approval":null,"decided_by":null,"outcome":"%s","status":200,"duration_ms":81.5,"count":1}'"""
    with closing(sqlite3.connect(database, isolation_level=None)) as store:
        store.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            WITH RECURSIVE numbers(n) AS (SELECT {count - 1} UNION ALL SELECT n - 1 FROM numbers WHERE n > 0),
                calls AS (
                    SELECT n, printf('call_%032x', {count} - n) AS id, {END} * 1000000 - n * 10000 AS time,
                        n / 1000 * 20 + n % 20 AS c, n % {count // 10} = 1 AS is_rare, n % {count // 10} = 2 AS is_lost,
                        n % 11 = 0 OR n % {count // 10} = 2 AS writes
                    FROM numbers
                ),
                kinds(kind) AS (VALUES ('call'), ('open'), ('close'))
            INSERT INTO entries (chain, position, kind, id, time, workspace, command, actor, body, mac, salt)
                SELECT 1, n, kind, id, time, 'w' || (c % 500), 'cmd_' || c, 'user_' || (c % 500),
                    printf(
                        {record}, id, strftime('%Y-%m-%dT%H:%M:%fZ', time / 1e6, 'unixepoch'),
                        c, c % 500, c % 500, c, c % 4,
                        iif(is_rare, 'rare', printf('%s_%d_%d', iif(writes, 'write', 'read'), c % 4, n % 3)),
                        n, iif(writes, 'true', 'false'),
                        CASE WHEN kind = 'open' THEN 'unknown' WHEN is_rare THEN 'call_ceiling'
                            WHEN c % 4 = 2 AND n % 100 = 6 AND n / 100 % 4 = 0 THEN 'upstream_error'
                            WHEN n % 29 = 0 THEN 'not_granted' ELSE 'ok' END
                    ),
                    zeroblob(32), zeroblob(16)
                FROM calls CROSS JOIN kinds WHERE (kind = 'call') != writes AND NOT (kind = 'close' AND is_lost);
            UPDATE tallied SET seq = (SELECT max(seq) FROM entries);
        """)
