// The REST operations that depend on the stand-in's objects, by their ids in GitHub's description.
// A handler returns a response, or a `list` to be served in pages, under `key` if that is given.

import { commit, git, gitLines, readFile, resolve, zip } from "./git.mjs";
import { API, bytes, notFound, redirect, sign } from "./http.mjs";
import * as model from "./model.mjs";
import { search, searchIssues, searchRepositories } from "./search.mjs";
import { archiveRedirect, assetRedirect } from "./web.mjs";

const DATES = { created_at: model.TIME, updated_at: model.TIME };
const STORAGE = "https://productionresultssa142.blob.core.windows.net/actions-results";

function found(value) {
  if (value === undefined) throw notFound();
  return value;
}

const apiUrl = (repo) => `${API}/repos/${repo.nameWithOwner}`;
const ids = ({ databaseId, id, url }) => ({ id: databaseId, node_id: id, html_url: url, ...DATES });
const withId = (list, id) => found(list.find((item) => String(item.databaseId ?? item.id) === id));
const numbered = (repo, number) => found(repo.items.find((item) => item.number === Number(number)));
const account = (user) => ({ ...ids(user), login: user.login, type: user.__typename });
const label = (own) => ({ ...ids(own), name: own.name, color: own.color });
const remark = (own) => ({ ...ids(own), body: own.body, user: account(own.author), path: own.path, state: own.state });
const reviewComments = (pull) => pull.reviewThreads.flatMap((thread) => thread.comments);

function repository(repo) {
  const names = { name: repo.name, full_name: repo.nameWithOwner, owner: account(repo.owner) };
  return { ...ids(repo), ...names, description: repo.description, private: !!repo.isPrivate, default_branch: "main" };
}

function item(own) {
  const { number, title, repository: repo, headRepository } = own;
  const common = { ...remark(own), number, title, state: own.state === "OPEN" ? "open" : "closed" };
  const issue = { ...common, labels: own.labels.map(label), repository_url: apiUrl(repo) };
  if (!headRepository) return issue;
  const head = { ref: own.headRefName, sha: own.headRefOid, repo: repository(headRepository) };
  return {
    ...issue,
    head,
    base: { ref: own.baseRefName, repo: repository(repo) },
    pull_request: { html_url: own.url },
  };
}

function asset(own) {
  const url = `${apiUrl(own.repository)}/releases/assets/${own.databaseId}`;
  return { ...ids(own), url, name: own.name, size: own.content.length, state: "uploaded" };
}

function release(own) {
  const [base, url] = [apiUrl(own.repository), `${apiUrl(own.repository)}/releases/${own.databaseId}`];
  const archives = { tarball_url: `${base}/tarball/${own.tagName}`, zipball_url: `${base}/zipball/${own.tagName}` };
  const links = { url, upload_url: `${url.replace("api.", "uploads.")}/assets{?name,label}`, ...archives };
  const fields = { tag_name: own.tagName, name: own.name, published_at: model.TIME };
  return { ...ids(own), ...links, ...fields, assets: own.releaseAssets.map(asset) };
}

const workflow = { id: 5001, name: "CI", path: ".github/workflows/ci.yml", state: "active" };

function run(repo, { id, url, job }) {
  const result = { status: "completed", conclusion: job.conclusion, run_attempt: 1, run_started_at: model.TIME };
  const cause = { event: "push", head_branch: "main", head_sha: repo.first, display_title: "Start" };
  const links = { html_url: url, jobs_url: `${apiUrl(repo)}/actions/runs/${id}/jobs` };
  return {
    id,
    name: "CI",
    workflow_id: workflow.id,
    ...result,
    ...cause,
    ...links,
    ...DATES,
    head_repository: repository(repo),
  };
}

function job({ id: runId, job: { id, name, conclusion } }) {
  const result = { status: "completed", conclusion, started_at: model.TIME, completed_at: model.TIME };
  return { id, run_id: runId, name, ...result, steps: [{ number: 1, name: "Run tests", ...result }] };
}

function artifact(repo, { artifact: { id } }) {
  return { id, name: "report", expired: false, archive_download_url: `${apiUrl(repo)}/actions/artifacts/${id}/zip` };
}

function content(repo, { path, ref = "main" }, { headers }) {
  const sha = found(resolve(repo, `${ref}:${path}`));
  const file = readFile(repo, ref, path);
  if (!file) return { body: gitLines(repo, "ls-tree", "--name-only", sha).map((name) => ({ name })) };
  if (headers.accept?.includes("raw")) return bytes(file, "text/plain");
  return {
    body: {
      type: "file",
      name: path.split("/").at(-1),
      path,
      sha,
      encoding: "base64",
      content: file.toString("base64"),
    },
  };
}

/** GitHub takes a branch by its short or its full name. */
function changeFile(repo, { path, message, branch = "main" }, file) {
  const name = branch.replace(/^(refs\/)?heads\//, "");
  const sha = commit(repo, name, message, { [path]: file }, found(resolve(repo, `refs/heads/${name}`)));
  return { body: { commit: { sha } } };
}

const reference = (repo, ref) => ({ body: { ref, object: { type: "commit", sha: found(resolve(repo, ref)) } } });
const commitAt = (repo, sha) => ({ sha, commit: { message: git(repo, "log", "-1", "--format=%s", sha) } });
const runOf = (repo, args) => withId(repo.runs, args.run_id);
const runOfJob = (repo, id) => found(repo.runs.find((own) => String(own.job.id) === id));
const listRuns = (repo) => ({ key: "workflow_runs", list: repo.runs.map((own) => run(repo, own)) });
const getRun = (repo, args) => ({ body: run(repo, runOf(repo, args)) });
const listJobs = (repo, args) => ({ key: "jobs", list: [job(runOf(repo, args))] });
const listArtifacts = (repo) => ({ key: "artifacts", list: repo.runs.map((own) => artifact(repo, own)) });
const download = (repo, url, body) => redirect(sign(url, repo, () => bytes(body)));

function runLogs(repo, args) {
  const { log } = runOf(repo, args).job;
  const url = `https://results-receiver.actions.githubusercontent.com/rest/runs/${args.run_id}/logs`;
  return download(repo, url, zip(repo, { "0_test.txt": log, "test/1_Run tests.txt": log }));
}

function results(request, list, describe) {
  for (const own of list) request.repos.add((own.repository ?? own).nameWithOwner);
  return { key: "items", list: list.map(describe) };
}

function compare(repo, args) {
  const [base, head] = [args.base, args.head].map((name) => found(resolve(repo, `${name}^{commit}`)));
  const [ahead, behind] = [`${base}..${head}`, `${head}..${base}`].map((range) => gitLines(repo, "rev-list", range));
  const status = [
    ["identical", "behind"],
    ["ahead", "diverged"],
  ][Math.sign(ahead.length)][Math.sign(behind.length)];
  const commits = ahead.map((sha) => commitAt(repo, sha));
  const counts = { ahead_by: ahead.length, behind_by: behind.length };
  return {
    body: { status, ...counts, commits, merge_base_commit: commitAt(repo, git(repo, "merge-base", base, head)) },
  };
}

export const OPERATIONS = {
  "users/get-authenticated": () => ({ body: account(model.viewer()) }),
  "repos/get": (repo) => ({ body: repository(repo) }),
  "repos/list-for-authenticated-user": (_, __, request) => ({
    ...results(request, model.repositories, repository),
    key: null,
  }),
  "repos/list-for-org"(_, { org }, request) {
    const own = model.repositories.filter((repo) => repo.owner.login === org);
    return { ...results(request, own, repository), key: null };
  },
  "repos/get-readme": (repo, args, request) => content(repo, { ...args, path: "README.md" }, request),
  "repos/get-content": content,
  "repos/create-or-update-file-contents": (repo, args) => changeFile(repo, args, Buffer.from(args.content, "base64")),
  "repos/delete-file": (repo, args) => changeFile(repo, args, null),
  "repos/download-tarball-archive": (repo, { ref }) => archiveRedirect(repo, "legacy.tar.gz", ref),
  "repos/download-zipball-archive": (repo, { ref }) => archiveRedirect(repo, "legacy.zip", ref),
  "repos/list-branches": (repo) => ({ list: model.refNames(repo, "refs/heads").map((name) => ({ name })) }),
  "repos/list-commits": (repo) => ({ list: gitLines(repo, "rev-list", "main").map((sha) => commitAt(repo, sha)) }),
  "repos/get-commit": (repo, { ref }) => ({ body: commitAt(repo, found(resolve(repo, `${ref}^{commit}`))) }),
  "repos/compare-commits": compare,
  "git/get-ref": (repo, { ref }) => reference(repo, `refs/${ref}`),
  "git/create-ref"(repo, { ref, sha }) {
    if (resolve(repo, ref)) return { status: 422, body: { message: "Reference already exists" } };
    git(repo, "update-ref", ref, sha);
    return reference(repo, ref);
  },
  "git/delete-ref": (repo, { ref }) => ({ body: git(repo, "update-ref", "-d", `refs/${ref}`) }),

  "issues/list-for-repo": (repo) => ({ list: repo.items.toReversed().map(item) }),
  "issues/get": (repo, args) => ({ body: item(numbered(repo, args.issue_number)) }),
  "issues/create": (repo, { title, body }) => ({ body: item(model.addIssue(repo, { title, body })) }),
  "issues/list-comments": (repo, args) => ({ list: numbered(repo, args.issue_number).comments.map(remark) }),
  "issues/create-comment": (repo, { issue_number, body }) => ({
    body: remark(model.addComment(numbered(repo, issue_number), { body })),
  }),
  "issues/list-labels-for-repo": (repo) => ({ list: repo.labels.map(label) }),
  "issues/create-label": (repo, { name, color }) => ({ body: label(model.addLabel(repo, { name, color })) }),

  "pulls/list": (repo) => ({ list: repo.pullRequests({}).map(item) }),
  "pulls/get"(repo, args, { headers }) {
    const pull = numbered(repo, args.pull_number);
    return /diff|patch/.test(headers.accept) ? bytes(pull.diff(), "text/plain") : { body: item(pull) };
  },
  "pulls/create"(repo, { title, body, base, head, head_repo }) {
    const [headRefName, owner] = head.split(":").reverse();
    const headRepository = model.findRepository(head_repo ?? `${owner}/${repo.name}`);
    return { body: item(model.addPullRequest(repo, { title, body, baseRefName: base, headRefName, headRepository })) };
  },
  "pulls/list-reviews": (repo, args) => ({ list: numbered(repo, args.pull_number).reviews.map(remark) }),
  "pulls/list-review-comments": (repo, args) => ({
    list: reviewComments(numbered(repo, args.pull_number)).map(remark),
  }),
  "pulls/create-reply-for-review-comment"(repo, { pull_number, comment_id, body }) {
    const thread = numbered(repo, pull_number).reviewThreads.find(
      ({ comments }) => comments[0].fullDatabaseId === comment_id,
    );
    return { body: remark(model.addReply(found(thread), { body })) };
  },

  "repos/list-releases": (repo) => ({ list: repo.releases.map(release) }),
  "repos/get-latest-release": (repo) => ({ body: release(found(repo.latestRelease())) }),
  "repos/get-release": (repo, args) => ({ body: release(withId(repo.releases, args.release_id)) }),
  "repos/get-release-by-tag": (repo, { tag }) => ({ body: release(found(repo.release({ tagName: tag }))) }),
  "repos/create-release": (repo, { tag_name, name }) => ({
    body: release(model.addRelease(repo, { tagName: tag_name, name })),
  }),
  "repos/update-release": (repo, args) => ({ body: release(withId(repo.releases, args.release_id)) }),
  "repos/upload-release-asset": (repo, args, { body }) => ({
    body: asset(model.addAsset(withId(repo.releases, args.release_id), args.name, body)),
  }),
  "repos/get-release-asset"(repo, args, { headers }) {
    const own = withId(
      repo.releases.flatMap((each) => each.releaseAssets),
      args.asset_id,
    );
    return headers.accept === "application/octet-stream" ? assetRedirect(own) : { body: asset(own) };
  },

  "actions/list-repo-workflows": () => ({ key: "workflows", list: [workflow] }),
  "actions/get-workflow": () => ({ body: workflow }),
  "actions/list-workflow-runs": listRuns,
  "actions/list-workflow-runs-for-repo": listRuns,
  "actions/get-workflow-run": getRun,
  "actions/get-workflow-run-attempt": getRun,
  "actions/list-jobs-for-workflow-run": listJobs,
  "actions/list-jobs-for-workflow-run-attempt": listJobs,
  "actions/get-job-for-workflow-run": (repo, args) => ({ body: job(runOfJob(repo, args.job_id)) }),
  "actions/download-workflow-run-logs": runLogs,
  "actions/download-workflow-run-attempt-logs": runLogs,
  "actions/download-job-logs-for-workflow-run": (repo, { job_id }) =>
    download(repo, `${STORAGE}/${job_id}.txt`, runOfJob(repo, job_id).job.log),
  "actions/list-artifacts-for-repo": listArtifacts,
  "actions/list-workflow-run-artifacts": listArtifacts,
  "actions/download-artifact"(repo, { artifact_id }) {
    const { log } = withId(
      repo.runs.map((own) => own.artifact),
      artifact_id,
    );
    return download(repo, `${STORAGE}/${artifact_id}.zip`, zip(repo, { "report.txt": log }));
  },

  "search/issues-and-pull-requests": (_, { q }, request) => results(request, searchIssues(q), item),
  "search/repos": (_, { q }, request) => results(request, searchRepositories(q), repository),
  "search/code"(_, { q }, request) {
    const files = (repo) =>
      gitLines(repo, "ls-tree", "-r", "--name-only", "main").map((path) => ({ repository: repo, path }));
    const hits = search(q, files, (file) => readFile(file.repository, "main", file.path).toString());
    return results(request, hits, (file) => ({ path: file.path, repository: repository(file.repository) }));
  },
  "search/commits"(_, { q }, request) {
    const commits = (repo) =>
      gitLines(repo, "rev-list", "main").map((sha) => ({ repository: repo, ...commitAt(repo, sha) }));
    const hits = search(q, commits, (own) => own.commit.message);
    return results(request, hits, (own) => ({ ...own, repository: repository(own.repository) }));
  },
};
