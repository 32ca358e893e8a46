// The bare repositories behind the stand-in.

import { execFileSync } from "node:child_process";

const IDENTITY = { NAME: "Octo Cat", EMAIL: "octocat@github.test", DATE: "2025-01-31T09:00:00Z" };
const ENV = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
for (const [key, value] of Object.entries(IDENTITY)) ENV[`GIT_AUTHOR_${key}`] = ENV[`GIT_COMMITTER_${key}`] = value;

export function gitBytes(repo, args, input, env) {
  const options = { input, env: { ...ENV, GIT_DIR: repo.folder, ...env }, stdio: "pipe", maxBuffer: 1 << 28 };
  return execFileSync("git", args, options);
}

export const git = (repo, ...args) => gitBytes(repo, args).toString().trim();
export const gitLines = (repo, ...args) =>
  git(repo, ...args)
    .split("\n")
    .filter(Boolean);

/** The id of the object that `revision` names, if there is one. */
export function resolve(repo, revision) {
  try {
    return git(repo, "rev-parse", "--verify", "--end-of-options", revision);
  } catch {
    return undefined;
  }
}

export function readFile(repo, ref, path) {
  const oid = resolve(repo, `${ref}:${path}`);
  return oid && git(repo, "cat-file", "-t", oid) === "blob" ? gitBytes(repo, ["cat-file", "blob", oid]) : undefined;
}

/** Commits `files` to `branch`, which starts from `parent` if that is given. A file that is `null` is removed. */
export function commit(repo, branch, message, files, parent) {
  const data = (content) => [`data ${Buffer.byteLength(content)}\n`, content, "\n"];
  const changes = Object.entries(files).map(([path, content]) =>
    content === null ? `D ${path}\n` : [`M 100644 inline ${path}\n`, data(content)],
  );
  const head = `commit refs/heads/${branch}\ncommitter ${IDENTITY.NAME} <${IDENTITY.EMAIL}> 1738314000 +0000\n`;
  const stream = [head, data(message), parent ? `from ${parent}\n` : "", changes].flat(3);
  gitBytes(repo, ["fast-import", "--quiet"], Buffer.concat(stream.map((part) => Buffer.from(part))));
  return resolve(repo, `refs/heads/${branch}`);
}

export function zip(repo, files) {
  const entries = Object.entries(files).map(([path, content]) => `--add-virtual-file=${path}:${content}`);
  return gitBytes(repo, ["archive", "--format=zip", ...entries, git(repo, "hash-object", "-t", "tree", "/dev/null")]);
}
