// GitHub's search, as far as its scope goes: `repo:`, `org:` and `user:` add to each other, and OR joins whole queries.

import { repositories, sameName } from "./model.mjs";

/** The items of `itemsOf(repository)` that `query` finds. `textOf` gives the text that its words must be in. */
export function search(query, itemsOf, textOf) {
  const found = query.split(/\bOR\b/).flatMap((alternative) => {
    const terms = alternative.match(/[^\s()]+/g)?.map((term) => term.replaceAll('"', "")) ?? [];
    const values = (...keys) => terms.flatMap((term) => (keys.includes(term.split(":")[0]) ? term.split(":")[1] : []));
    const scopes = values("repo", "org", "user", "owner");
    const isInScope = (repo) =>
      scopes.some((name) => sameName(repo.nameWithOwner, name) || sameName(repo.owner.login, name));
    const kinds = values("is", "type").flatMap((kind) => ({ issue: "Issue", pr: "PullRequest" })[kind] ?? []);
    const words = terms.filter((term) => !term.includes(":") && term !== "AND");
    return repositories
      .filter((repo) => scopes.length === 0 || isInScope(repo))
      .flatMap(itemsOf)
      .filter((item) => kinds.every((kind) => kind === item.__typename))
      .filter((item) => words.every((word) => textOf(item).toLowerCase().includes(word.toLowerCase())));
  });
  return [...new Set(found)];
}

export const searchIssues = (query) =>
  search(
    query,
    (repo) => repo.items,
    (item) => `${item.title} ${item.body}`,
  );
export const searchRepositories = (query) =>
  search(
    query,
    (repo) => repo,
    (repo) => repo.nameWithOwner,
  );
