// Executes GitHub's published GraphQL schema over the stand-in's objects. A field that they lack gets an empty value.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { git } from "./git.mjs";
import * as model from "./model.mjs";
import { searchIssues, searchRepositories } from "./search.mjs";

const gql = createRequire(import.meta.url)("graphql");
const introspection = JSON.parse(readFileSync(`${process.env.NODE_PATH}/@octokit/graphql-schema/schema.json`));
const schema = gql.buildClientSchema(introspection.data ?? introspection, { assumeValid: true });

const byId = (id) => model.nodes.get(id) ?? model.missing(`node with the global id of '${id}'`);
const allById = (ids) => (ids ?? []).map(byId);

const QUERY = {
  viewer: model.viewer,
  node: ({ id }) => byId(id),
  nodes: ({ ids }) => allById(ids),
  repository: ({ owner, name }) => model.findRepository(`${owner}/${name}`) ?? model.missing("Repository"),
  repositoryOwner: ({ login }) => model.findAccount(login),
  user: ({ login }) => model.findAccount(login) ?? model.missing("User"),
  organization: ({ login }) => model.findAccount(login) ?? model.missing("Organization"),
  resource: ({ url }) => [...model.nodes.values()].find((node) => node.url === url),
  search: ({ query, type }) => (type === "REPOSITORY" ? searchRepositories : searchIssues)(query),
  rateLimit: { limit: 5000, remaining: 4999 },
};

/** The fields of an issue or pull request that a mutation's input sets. */
function changes({ title, body, state, baseRefName, labelIds, assigneeIds, milestoneId }) {
  const lists = { labels: labelIds && allById(labelIds), assignees: assigneeIds && allById(assigneeIds) };
  const all = { title, body, state, baseRefName, ...lists, milestone: milestoneId && byId(milestoneId) };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

const set = (id, fields) => Object.assign(byId(id), fields);
const setPull = (fields) => (input) => ({ pullRequest: set(input.pullRequestId, fields) });
const setLabels = (id, change) => ({ labelable: set(id, { labels: change(byId(id).labels) }) });
const REVIEW_STATES = { APPROVE: "APPROVED", REQUEST_CHANGES: "CHANGES_REQUESTED", COMMENT: "COMMENTED" };

/** A mutation that is not here changes nothing, but its ids must exist. */
const MUTATIONS = {
  createIssue: (input) => ({ issue: model.addIssue(byId(input.repositoryId), changes(input)) }),
  updateIssue: (input) => ({ issue: set(input.id, changes(input)) }),
  closeIssue: ({ issueId }) => ({ issue: set(issueId, { state: "CLOSED" }) }),
  reopenIssue: ({ issueId }) => ({ issue: set(issueId, { state: "OPEN" }) }),
  addComment: ({ subjectId, body }) => ({ commentEdge: { node: model.addComment(byId(subjectId), { body }) } }),
  updateIssueComment: ({ id, body }) => ({ issueComment: set(id, { body }) }),
  addLabelsToLabelable: ({ labelableId, labelIds }) => setLabels(labelableId, (own) => [...own, ...allById(labelIds)]),
  removeLabelsFromLabelable: ({ labelableId, labelIds }) =>
    setLabels(labelableId, (own) => own.filter((label) => !labelIds.includes(label.id))),
  replaceActorsForAssignable: ({ assignableId, actorIds, actorLogins }) => ({
    assignable: set(assignableId, { assignees: actorLogins?.map(model.findAccount) ?? allById(actorIds) }),
  }),
  createPullRequest(input) {
    const repo = byId(input.repositoryId);
    const [headRefName, owner] = input.headRefName.split(":").reverse();
    const fork = input.headRepositoryId ? byId(input.headRepositoryId) : model.findRepository(`${owner}/${repo.name}`);
    const fields = { ...changes(input), headRefName, headRepository: fork, isDraft: input.draft };
    return { pullRequest: model.addPullRequest(repo, fields) };
  },
  updatePullRequest: (input) => ({ pullRequest: set(input.pullRequestId, changes(input)) }),
  closePullRequest: setPull({ state: "CLOSED" }),
  reopenPullRequest: setPull({ state: "OPEN" }),
  markPullRequestReadyForReview: setPull({ isDraft: false }),
  convertPullRequestToDraft: setPull({ isDraft: true }),
  mergePullRequest({ pullRequestId }) {
    const pull = set(pullRequestId, { state: "MERGED" });
    git(pull.repository, "update-ref", `refs/heads/${pull.baseRefName}`, pull.headRefOid);
    return { pullRequest: pull };
  },
  addPullRequestReview: ({ pullRequestId, event, body }) => ({
    pullRequestReview: model.addReview(byId(pullRequestId), { body, state: REVIEW_STATES[event] ?? "PENDING" }),
  }),
  addPullRequestReviewThreadReply: ({ pullRequestReviewThreadId, body }) => ({
    comment: model.addReply(byId(pullRequestReviewThreadId), { body }),
  }),
  resolveReviewThread: ({ threadId }) => ({ thread: set(threadId, { isResolved: true }) }),
  unresolveReviewThread: ({ threadId }) => ({ thread: set(threadId, { isResolved: false }) }),
};

function idsIn(value, type) {
  const named = gql.getNamedType(type);
  if (value === null || value === undefined) return [];
  if (Array.isArray(value)) return value.flatMap((item) => idsIn(item, named));
  if (!gql.isInputObjectType(named)) return named.name === "ID" ? [value] : [];
  return Object.entries(value).flatMap(([key, field]) => idsIn(field, named.getFields()[key].type));
}

function emptyValue(type) {
  const inner = gql.getNullableType(type);
  if (gql.isListType(inner) || inner.name.endsWith("Connection")) return [];
  if (!gql.isNonNullType(type)) return null;
  if (gql.isEnumType(inner)) return inner.getValues()[0].name;
  if (gql.isAbstractType(inner)) return { __typename: schema.getPossibleTypes(inner)[0].name };
  if (gql.isObjectType(inner)) return {};
  return { Int: 0, Float: 0, Boolean: false, DateTime: model.TIME, GitTimestamp: model.TIME }[inner.name] ?? "";
}

function connection(all, { first, last, after }) {
  const start = last ? Math.max(all.length - last, 0) : Number(after ?? 0);
  const nodes = all.slice(start, first ? start + first : undefined);
  const pageInfo = { hasNextPage: start + nodes.length < all.length, endCursor: String(start + nodes.length) };
  const counts = { totalCount: all.length, issueCount: all.length, repositoryCount: all.length };
  return { ...counts, nodes, pageInfo, edges: nodes.map((node) => ({ node })) };
}

function resolveField(source, args, request, { fieldName, parentType, returnType }) {
  const reach = (object) => {
    const name = object.nameWithOwner ?? object.repository?.nameWithOwner;
    if (name) request.repos.add(name);
  };
  if (parentType === schema.getMutationType()) {
    allById(idsIn(args.input, parentType.getFields()[fieldName].args[0].type)).forEach(reach);
    return MUTATIONS[fieldName]?.(args.input) ?? {};
  }
  reach(source);
  const own = source[fieldName];
  const value = (typeof own === "function" ? own(args) : own) ?? emptyValue(returnType);
  const isConnection = Array.isArray(value) && gql.getNullableType(returnType).name?.endsWith("Connection");
  return isConnection ? connection(value, args) : value;
}

// GitHub lets fields of one name have different types in different fragments, and gh relies on that.
const RULES = gql.specifiedRules.filter((rule) => rule !== gql.OverlappingFieldsCanBeMergedRule);

function run({ query, variables: variableValues, operationName }, contextValue) {
  const document = gql.parse(query);
  const errors = gql.validate(schema, document, RULES);
  const given = { schema, document, variableValues, operationName, contextValue };
  return errors.length > 0 ? { errors } : gql.execute({ ...given, rootValue: QUERY, fieldResolver: resolveField });
}

export function serveGraphql(request) {
  if (request.credential === null) return { status: 401, body: { message: "Requires authentication" } };
  const { data, errors } = run(JSON.parse(request.body), request);
  const described = errors?.map(({ originalError, message, path }) => ({ type: originalError?.type, message, path }));
  return { body: { data, errors: described } };
}
