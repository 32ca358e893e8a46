// Routes a request by GitHub's OpenAPI description. An operation with no handler answers with the description's example.

import { readFileSync } from "node:fs";
import { API, notFound } from "./http.mjs";
import { findAccount, findRepository, repositories } from "./model.mjs";
import { OPERATIONS } from "./operations.mjs";

const description = JSON.parse(readFileSync(`${process.env.NODE_PATH}/@octokit/openapi/generated/api.github.com.json`));
const follow = (part) => part?.$ref?.split("/").reduce((at, key) => at[key] ?? at, description) ?? part;

const routes = Object.entries(description.paths).flatMap(([path, item]) =>
  Object.entries(item).map(([method, operation]) => {
    const spansSegments = (name) => operation.parameters.map(follow).find((p) => p.name === name)?.["x-multi-segment"];
    const slot = (_, name) => `(?<${name.replaceAll("-", "_")}>${spansSegments(name) ? ".+" : "[^/]+"})`;
    const host = new URL(operation.servers?.[0].url ?? API).host;
    const pattern = path.replaceAll(".", "\\.").replace(/\{(.+?)\}/g, slot);
    const source = pattern.replace("/contents/(?<path>.+)", "/contents/?(?<path>.*)");
    return { method: method.toUpperCase(), host, operation, source, literal: path.replace(/\{.+?\}/g, "").length };
  }),
);
routes.sort((one, other) => other.literal - one.literal);

function example(operation) {
  const [status, response] = Object.entries(operation.responses).find(([code]) => code < 400);
  const examples = follow(response).content?.["application/json"]?.examples ?? {};
  return { status: Number(status), body: follow(Object.values(examples)[0])?.value };
}

/** As GitHub does, `Link` names a repository or an organization by id, and an issue list's has a cursor. */
function paginate(list, { url, repo }) {
  const [size, page] = [Number(url.searchParams.get("per_page") ?? 30), Number(url.searchParams.get("page") ?? 1)];
  const next = new URL(url);
  if (repo) next.pathname = url.pathname.replace(/^\/repos\/[^/]+\/[^/]+/, `/repositories/${repo.databaseId}`);
  next.pathname = next.pathname.replace(
    /^\/orgs\/([^/]+)/,
    (_, org) => `/organizations/${findAccount(org).databaseId}`,
  );
  if (url.pathname.endsWith("/issues")) next.searchParams.set("after", btoa(`cursor:v2:${page * size}`));
  next.searchParams.set("page", page + 1);
  const headers = list.length > page * size ? { link: `<${next}>; rel="next"` } : {};
  return { items: list.slice((page - 1) * size, page * size), headers };
}

export function serveRest(request) {
  const { url, headers, credential } = request;
  if (!headers["user-agent"]) return { status: 403, body: { message: "A User-Agent header is required" } };
  const nameOf = (id) => repositories.find((repo) => repo.databaseId === Number(id))?.nameWithOwner;
  const path = url.pathname.replace(/^\/repositories\/(\d+)/, (_, id) => `/repos/${nameOf(id)}`);
  const method = request.method === "HEAD" ? "GET" : request.method;
  const match = ({ source }) => path.match(`^${source}$`);
  const route = routes.find((route) => route.method === method && route.host === url.host && match(route));
  if (!route) return notFound();

  const slots = Object.entries(match(route).groups ?? {}).map(([name, text]) => [name, decodeURIComponent(text)]);
  const args = { ...Object.fromEntries(url.searchParams), ...Object.fromEntries(slots) };
  const repo = path.startsWith("/repos/") ? findRepository(`${args.owner}/${args.repo}`) : undefined;
  if (repo) request.repos.add(repo.nameWithOwner);
  if (path.startsWith("/repos/") && (!repo || (repo.isPrivate && credential === null))) return notFound();
  if (credential === null && (method !== "GET" || !repo))
    return { status: 401, body: { message: "Requires authentication" } };
  if (request.body.length > 0 && url.host === "api.github.com") Object.assign(args, JSON.parse(request.body));

  const usual = example(route.operation);
  const handle = OPERATIONS[route.operation.operationId];
  const { list, key, ...response } = { ...usual, ...handle?.(repo, args, request) };
  response.headers = { "x-oauth-scopes": "repo, read:org, workflow", ...response.headers };
  if (!list) return response;
  const { items, headers: link } = paginate(list, { url, repo });
  const body = key ? { total_count: list.length, [key]: items } : items;
  return { status: response.status, headers: { ...response.headers, ...link }, body };
}
