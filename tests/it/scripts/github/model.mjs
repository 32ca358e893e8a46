// The stand-in's objects. Their fields are named as in GitHub's GraphQL schema, and `repository` leads to their owner.

import { git, gitLines, readFile, resolve } from "./git.mjs";

export const TIME = "2025-01-31T09:00:00Z";
export const nodes = new Map();
export const repositories = [];
export const accounts = [];

export const sameName = (one, other) => one.toLowerCase() === other?.toLowerCase();
export const findAccount = (login) => accounts.find((account) => sameName(account.login, login));
export const viewer = () => findAccount("acme-bot");
export const findRepository = (name) => repositories.find((repo) => sameName(repo.nameWithOwner, name));

/** Gives an object a number, and a node id that says nothing of its repository. */
function node(prefix, __typename, fields) {
  const databaseId = fields.databaseId ?? 1000 + nodes.size;
  const id = `${prefix}_kwDO${Buffer.from(`${__typename}${databaseId}`).toString("base64url")}`;
  const made = { __typename, id, databaseId, fullDatabaseId: String(databaseId), ...fields };
  nodes.set(id, made);
  return made;
}

function add(list, item) {
  list.push(item);
  return item;
}

export function addAccount(type, login) {
  const owned = () => repositories.filter((repo) => repo.owner.login === login || login === "acme-bot");
  const repository = ({ name }) => findRepository(`${login}/${name}`) ?? missing("Repository");
  const fields = { login, name: login, url: `https://github.com/${login}`, repositories: owned, repository };
  return add(accounts, node(type[0], type, fields));
}

export function missing(type) {
  throw Object.assign(new Error(`Could not resolve to a ${type}.`), { type: "NOT_FOUND" });
}

const inStates = (list, states) => list.filter((item) => !states || states.includes(item.state)).toReversed();

export function addRepository(nameWithOwner, fields) {
  const [login, name] = nameWithOwner.split("/");
  const repo = node("R", "Repository", {
    name,
    nameWithOwner,
    owner: findAccount(login),
    url: `https://github.com/${nameWithOwner}`,
    sshUrl: `git@github.com:${nameWithOwner}.git`,
    visibility: fields.isPrivate ? "PRIVATE" : "PUBLIC",
    viewerPermission: login === "acme" ? "WRITE" : "READ",
    hasIssuesEnabled: true,
    mergeCommitAllowed: true,
    squashMergeAllowed: true,
    rebaseMergeAllowed: true,
    items: [],
    labels: [],
    milestones: [],
    releases: [],
    runs: [],
    lfs: new Map(),
    ...fields,
  });
  const ofType = (type) => repo.items.filter((item) => item.__typename === type);
  const numbered = (list, number, type) => list.find((item) => item.number === number) ?? missing(type);
  const users = () => accounts.filter((account) => account.__typename === "User");
  return add(
    repositories,
    Object.assign(repo, {
      defaultBranchRef: () => refOf(repo, "main"),
      ref: ({ qualifiedName }) => refOf(repo, qualifiedName),
      refs: ({ refPrefix }) => refNames(repo, refPrefix).map((ref) => refOf(repo, refPrefix + ref)),
      object: ({ expression, oid }) => objectOf(repo, expression ?? oid),
      issues: ({ states }) => inStates(ofType("Issue"), states),
      issue: ({ number }) => numbered(ofType("Issue"), number, "Issue"),
      pullRequests: ({ states, headRefName }) =>
        inStates(ofType("PullRequest"), states).filter((pull) => !headRefName || pull.headRefName === headRefName),
      pullRequest: ({ number }) => numbered(ofType("PullRequest"), number, "PullRequest"),
      issueOrPullRequest: ({ number }) => numbered(repo.items, number, "issue or pull request"),
      label: (args) => repo.labels.find((label) => sameName(label.name, args.name)),
      release: ({ tagName }) => repo.releases.find((release) => release.tagName === tagName),
      latestRelease: () => repo.releases.at(-1),
      forks: () => repositories.filter((fork) => fork.parent === repo),
      assignableUsers: users,
      suggestedActors: users,
      collaborators: users,
    }),
  );
}

export const refNames = (repo, prefix) => gitLines(repo, "for-each-ref", "--format=%(refname:lstrip=2)", prefix);

function refOf(repository, given) {
  const full = given.startsWith("refs/") ? given : `refs/heads/${given}`;
  const [, prefix, name] = full.match(/^(refs\/\w+\/)(.*)/);
  const oid = resolve(repository, full);
  const fields = { repository, databaseId: `${repository.databaseId}${full}`, name, prefix, compare: { behindBy: 0 } };
  return oid && node("REF", "Ref", { ...fields, target: () => commitOf(repository, oid) });
}

function objectOf(repository, revision) {
  const [ref, path] = revision.split(":");
  const oid = resolve(repository, revision);
  if (!oid || path === undefined) return oid && commitOf(repository, oid);
  const text = readFile(repository, ref, path)?.toString();
  return { __typename: text === undefined ? "Tree" : "Blob", repository, oid, text };
}

function commitOf(repository, oid) {
  const messageHeadline = () => git(repository, "log", "-1", "--format=%s", oid);
  const checks = repository.runs.map(({ job, url }) => {
    const checkSuite = { workflowRun: { event: "push", workflow: { name: "CI" } } };
    const result = {
      status: "COMPLETED",
      conclusion: job.conclusion.toUpperCase(),
      detailsUrl: `${url}/job/${job.id}`,
    };
    return { __typename: "CheckRun", repository, name: job.name, checkSuite, ...result };
  });
  const fields = { repository, databaseId: `${repository.databaseId}${oid}`, oid, messageHeadline };
  return node("C", "Commit", { ...fields, statusCheckRollup: { contexts: checks } });
}

export const addLabel = (repository, fields) =>
  add(repository.labels, node("LA", "Label", { repository, color: "d73a4a", ...fields }));

export const addMilestone = (repository, title) =>
  add(repository.milestones, node("MI", "Milestone", { repository, title, number: repository.milestones.length + 1 }));

function addItem(repository, [prefix, type, path], fields) {
  const number = repository.items.length + 1;
  const lists = { comments: [], labels: [], assignees: [] };
  const common = { repository, number, url: `${repository.url}/${path}/${number}`, state: "OPEN", author: viewer() };
  const item = node(prefix, type, { ...common, ...lists, ...fields });
  return add(repository.items, Object.assign(item, { assignedActors: () => item.assignees }));
}

export const addIssue = (repository, fields) => addItem(repository, ["I", "Issue", "issues"], fields);

export function addPullRequest(repository, { headRepository = repository, ...fields }) {
  const pull = addItem(repository, ["PR", "PullRequest", "pull"], fields);
  const ref = `refs/pull/${pull.number}/head`;
  git(repository, "fetch", "-q", headRepository.folder, `refs/heads/${pull.headRefName}:${ref}`);
  const range = `${resolve(repository, pull.baseRefName)}..${ref}`;
  const changed = () => gitLines(repository, "diff", "--name-only", range.replace("..", "..."));
  return Object.assign(pull, {
    headRepository,
    headRepositoryOwner: headRepository.owner,
    isCrossRepository: headRepository !== repository,
    headRefOid: resolve(repository, ref),
    headRef: () => refOf(headRepository, pull.headRefName),
    baseRef: () => refOf(repository, pull.baseRefName),
    mergeable: "MERGEABLE",
    mergeStateStatus: "CLEAN",
    reviews: [],
    latestReviews: () => pull.reviews,
    reviewThreads: [],
    reviewRequests: [],
    commits: () =>
      gitLines(repository, "rev-list", "--reverse", range).map((oid) => ({ commit: commitOf(repository, oid) })),
    files: () => changed().map((path) => ({ path })),
    diff: () => `${git(repository, "diff", range.replace("..", "..."))}\n`,
  });
}

function addRemark(list, [prefix, type], item, fields) {
  const remark = node(prefix, type, { repository: item.repository, author: viewer(), ...fields });
  const isOwn = remark.author === viewer();
  return add(list, Object.assign(remark, { url: `${item.url}#comment-${remark.databaseId}`, viewerDidAuthor: isOwn }));
}

export const addComment = (issue, fields) =>
  addRemark(issue.comments, ["IC", "IssueComment"], issue, { issue, ...fields });

export const addReview = (pullRequest, fields) =>
  addRemark(pullRequest.reviews, ["PRR", "PullRequestReview"], pullRequest, { pullRequest, ...fields });

export function addThread(pullRequest, { path, line, ...fields }) {
  const place = { repository: pullRequest.repository, pullRequest, path, line, comments: [] };
  const thread = add(pullRequest.reviewThreads, node("PRRT", "PullRequestReviewThread", place));
  addReply(thread, fields);
  return thread;
}

export function addReply({ comments, pullRequest, path, line }, fields) {
  return addRemark(comments, ["PRRC", "PullRequestReviewComment"], pullRequest, { pullRequest, path, line, ...fields });
}

export function addRelease(repository, fields) {
  const url = `${repository.url}/releases/tag/${fields.tagName}`;
  return add(repository.releases, node("RE", "Release", { repository, url, releaseAssets: [], ...fields }));
}

export const addAsset = ({ repository, releaseAssets }, name, content) =>
  add(releaseAssets, node("RA", "ReleaseAsset", { repository, name, content }));
