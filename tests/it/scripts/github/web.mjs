// GitHub's hosts other than the API: git, Git LFS, raw files, archives, and the storage behind signed URLs.

import { createHash } from "node:crypto";
import { gitBytes, readFile, resolve } from "./git.mjs";
import { bytes, notFound, redirect, sign, signedUrls } from "./http.mjs";
import { findRepository } from "./model.mjs";

const LFS_TYPE = { "content-type": "application/vnd.git-lfs+json" };
const CHALLENGE = { status: 401, headers: { "www-authenticate": 'Basic realm="GitHub"' } };

/** The repository at the start of the path, if the request may read it, and the rest of the path. */
function locate(request) {
  const [, name, rest] = request.url.pathname.match(/^\/([^/]+\/[^/]+?)(?:\.git)?\/(.*)/) ?? [];
  const repo = findRepository(name);
  if (repo) request.repos.add(repo.nameWithOwner);
  const mayRead =
    request.credential !== null || request.url.searchParams.get("token") === `link-to-${repo?.databaseId}`;
  return [repo?.isPrivate && !mayRead ? undefined : repo, decodeURIComponent(rest ?? "")];
}

function archive(repo, format, ref) {
  const oid = resolve(repo, `${ref}^{commit}`);
  if (!oid) return notFound();
  const extension = format.replace("legacy.", "");
  const body = gitBytes(repo, ["archive", `--format=${extension}`, `--prefix=${repo.name}/`, oid]);
  return { body, headers: { "content-disposition": `attachment; filename=${repo.name}.${extension}` } };
}

/** Only a private repository's link has a token. It holds for any format: gh takes `legacy.` out of the link. */
export function archiveRedirect(repo, format, ref) {
  const url = `https://codeload.github.com/${repo.nameWithOwner}/${format}/${ref}`;
  return redirect(repo.isPrivate ? `${url}?token=link-to-${repo.databaseId}` : url);
}

export function assetRedirect({ repository, databaseId, content }) {
  const url = `https://release-assets.githubusercontent.com/github-production-release-asset/${databaseId}`;
  return redirect(sign(url, repository, () => bytes(content)));
}

export function serveStorage(request) {
  return signedUrls.get(request.url.href)?.(request) ?? { status: 403, body: "The signature is not valid" };
}

export function serveCodeload(request) {
  const [repo, rest] = locate(request);
  const [, format, ref] = rest.match(/^((?:legacy\.)?(?:zip|tar\.gz))\/(.+)/) ?? [];
  return repo && format && archive(repo, format, ref);
}

/** Nothing marks where the ref ends and the path starts. */
function fileAt(repo, rest) {
  const parts = rest.split("/");
  const files = parts.map((_, end) => end && readFile(repo, parts.slice(0, end).join("/"), parts.slice(end).join("/")));
  const file = files.find(Boolean);
  return file && bytes(file, "text/plain; charset=utf-8");
}

export function serveRaw(request) {
  const [repo, rest] = locate(request);
  return repo && fileAt(repo, rest);
}

function serveGit(repo, rest, { method, url, headers, body, credential }) {
  const output = gitBytes(repo, ["http-backend"], body, {
    GIT_PROJECT_ROOT: repo.folder,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: headers["git-protocol"] ?? "",
    // As on GitHub, any object can be fetched by its id, and a fetch can be filtered.
    GIT_CONFIG_PARAMETERS: "'uploadpack.allowFilter=true' 'uploadpack.allowAnySHA1InWant=true'",
    HTTP_CONTENT_ENCODING: headers["content-encoding"] ?? "",
    CONTENT_TYPE: headers["content-type"] ?? "",
    PATH_INFO: `/${rest}`,
    QUERY_STRING: url.search.slice(1),
    REQUEST_METHOD: method,
    REMOTE_USER: credential ? "acme-bot" : "",
  });
  const end = output.indexOf("\r\n\r\n");
  const { Status, ...head } = Object.fromEntries(
    output
      .toString("utf8", 0, end)
      .split("\r\n")
      .map((line) => line.split(": ")),
  );
  return { status: Number.parseInt(Status ?? "200", 10), headers: head, body: output.subarray(end + 4) };
}

/** The batch API of Git LFS, with its basic transfer. Objects are kept on other hosts, as GitHub's are. */
function lfsBatch(repo, { operation, objects }) {
  const describe = ({ oid, size }) => {
    if (operation === "download") {
      if (!repo.lfs.has(oid)) return { error: { code: 404, message: "Object does not exist on the server" } };
      const url = `https://github-cloud.githubusercontent.com/alambic/media/${oid}`;
      return { actions: { download: { href: sign(url, repo, () => bytes(repo.lfs.get(oid))) } } };
    }
    if (repo.lfs.has(oid)) return {};
    const store = ({ method, body }) => {
      const isRight =
        method === "PUT" && body.length === size && createHash("sha256").update(body).digest("hex") === oid;
      if (isRight) repo.lfs.set(oid, body);
      return { status: isRight ? 200 : 400 };
    };
    const href = sign(`https://github-cloud.s3.amazonaws.com/alambic/media/${oid}`, repo, (request) =>
      request.headers.authorization === "AWS4-HMAC-SHA256 Signature=upload" ? store(request) : { status: 403 },
    );
    const verify = `https://lfs.github.com/${repo.nameWithOwner}/objects/${oid}/verify`;
    signedUrls.set(verify, ({ headers }) => ({
      status: headers.authorization === "RemoteAuth verify" && repo.lfs.has(oid) ? 200 : 403,
    }));
    const upload = {
      href,
      header: { Authorization: "AWS4-HMAC-SHA256 Signature=upload", "x-amz-content-sha256": oid },
    };
    return { actions: { upload, verify: { href: verify, header: { Authorization: "RemoteAuth verify" } } } };
  };
  return { headers: LFS_TYPE, body: { objects: objects.map((object) => ({ ...object, ...describe(object) })) } };
}

export function serveWeb(request) {
  const [repo, rest] = locate(request);
  const batch = rest === "info/lfs/objects/batch" && JSON.parse(request.body);
  if (/^(info\/|git-)/.test(rest)) {
    const writes = request.url.href.endsWith("git-receive-pack") || batch.operation === "upload";
    if (request.credential === null && (!repo || writes)) return CHALLENGE;
    if (!repo) return notFound();
    if (rest === "info/lfs/locks/verify") return { headers: LFS_TYPE, body: { ours: [], theirs: [] } };
    return batch ? lfsBatch(repo, batch) : serveGit(repo, rest, request);
  }
  // The site's own pages ignore a token.
  if (!repo || repo.isPrivate) return notFound();
  const [, ref, format] = rest.match(/^archive\/(.+)\.(zip|tar\.gz)$/) ?? [];
  if (format) return archiveRedirect(repo, format, ref);
  if (rest.startsWith("raw/"))
    return redirect(`https://raw.githubusercontent.com/${repo.nameWithOwner}/${rest.slice(4)}`);
  const [, tagName, name] = rest.match(/^releases\/download\/(.+)\/([^/]+)$/) ?? [];
  const asset = repo.release({ tagName })?.releaseAssets.find((own) => own.name === name);
  return asset && assetRedirect(asset);
}
