// A host: it mints a token, runs one command with it, and reads what the command did.
//
// KEYHATCH_ADMIN_URL is the admin port, http://127.0.0.1:3100 by default. The command runs as a plain child process
// here. A real host starts it in a sandbox whose only route is the gateway.

import { spawn } from "node:child_process";
import { once } from "node:events";

const USAGE = "KEYHATCH_ADMIN_TOKEN=... tsx host.ts WORKSPACE COMMAND [ARG...]";

interface Command {
  id: string;
  env: Record<string, string>;
  prompt: string | null;
}

interface Report {
  mutated: boolean;
  calls: { connector: string | null; tool: string | null; outcome: string }[];
}

/** The answer's JSON, or null for a 204. */
async function api<Answer>(method: string, path: string, body?: object): Promise<Answer> {
  const answer = await fetch((process.env.KEYHATCH_ADMIN_URL ?? "http://127.0.0.1:3100") + path, {
    method,
    headers: { Authorization: `Bearer ${process.env.KEYHATCH_ADMIN_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  }).catch((error: Error) => {
    throw new Error(`cannot reach the admin port: ${error.cause ?? error}`);
  });
  const json = JSON.parse((await answer.text()) || "null");
  if (!answer.ok) throw new Error(`${json.error.code}: ${json.error.message}`);
  return json;
}

/** The guest gets these variables and no others, so the admin token stays here. */
async function start(program: string, args: string[], env: Record<string, string>): Promise<number> {
  const guest = spawn(program, args, { env: { PATH: process.env.PATH, ...env }, stdio: "inherit" });
  const [status] = await once(guest, "exit");
  return status ?? 1;
}

async function run([workspace, program, ...args]: string[]): Promise<number> {
  if (!workspace || !program || !process.env.KEYHATCH_ADMIN_TOKEN) throw new Error(USAGE);
  const command = await api<Command | null>("POST", "/api/commands", { workspace, ttl: "10m" });
  if (command === null) {
    console.error("nothing is attached to this workspace, so the command gets no token");
    return start(program, args, {});
  }

  // An agent would also get command.prompt, in its system prompt.
  const status = await start(program, args, command.env).finally(() => api("DELETE", `/api/commands/${command.id}`));

  const report = await api<Report>("GET", `/api/commands/${command.id}`);
  for (const call of report.calls) console.error(`${call.connector ?? "-"}.${call.tool ?? "-"}: ${call.outcome}`);
  console.error(report.mutated ? "it wrote" : "it wrote nothing");
  return status;
}

run(process.argv.slice(2)).then(process.exit, (error: Error) => {
  console.error(error.message);
  process.exit(1);
});
