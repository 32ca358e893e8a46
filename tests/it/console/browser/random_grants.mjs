// Grants drawn from a seed, in every notation that the format has and with text that forms tend to alter.

import { createHash } from "node:crypto";

const PATTERNS = [
  "web",
  "docs-*",
  "*",
  "007",
  "true",
  " padded ",
  "two\nlines",
  "cr\rlf\r\n",
  "\nfirst",
  "é <b>&amp;\"'",
  "\\!bang",
  "a,b",
];
const EXCEPTIONS = ["secret", "internal-*", "a&b"];
const BOUNDS = [{ min: 1 }, { max: 5000 }, { min: -5, max: 49.99 }, { is: ["1", "2*"], max: 300, not: "22" }];
const ARGUMENTS = { get_ticket: ["project", "id"], create_ticket: ["project", "title"], ping: [] };

export function randomGrant(seed) {
  let draws = 0;
  const below = (count) => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() % count;
  const pick = (list) => list[below(list.length)];
  const maybe = (value) => pick([value, undefined]);
  const some = (list) => {
    const chosen = [];
    for (const item of list) if (below(2)) chosen.splice(below(chosen.length + 1), 0, item);
    return chosen;
  };
  const patterns = (list) => pick([pick(list), [pick(list)], [pick(list), pick(list), pick(list)]]);
  const limit = (argument) =>
    argument === "id"
      ? pick([...BOUNDS, 7, [7, 8]])
      : pick([patterns(PATTERNS), { is: patterns(PATTERNS) }, { is: maybe("*"), not: patterns(EXCEPTIONS) }]);
  const where = (names) => Object.fromEntries(some(names).map((name) => [name, limit(name)]));
  const autonomy = () => pick([undefined, true, false, "targets"]);
  const entry = (name, names) => pick([name, { name, autonomous: autonomy(), where: maybe(where(names)) }]);
  const listed = (entries) => some([entry("*", ["project"]), ...entries]);

  const common = { autonomous: autonomy(), rate: maybe(pick(["60 / Minute", "5/s"])), max_calls: maybe(below(90)) };
  const routes = some(["get /projects/**", "* /a/*/c", "DELETE /a%2Fb/", "POST /a&b=<c>"]);
  switch (seed % 6) {
    case 0: {
      const tools = listed([entry("search", ["space", "filter.team"]), entry("notes.add", ["space"])]);
      return { ...common, connector: "wiki", tools, where: where(["space"]) };
    }
    case 1: {
      const tools = some(["get", entry("post", [])]);
      return { ...common, connector: "http", hosts: ["files.test", ...some(["*.other.test:8443"])], tools, routes };
    }
    default: {
      const entries = Object.entries(ARGUMENTS).map(([name, names]) => entry(name, names));
      const optIn = pick(["loud", { name: "loud", autonomous: true }, { name: "loud", where: {} }]);
      return {
        ...common,
        ...pick([{ routes }, { where: where(["project", "id", "title"]) }]),
        connector: "tracker",
        credential: pick(["first", null, undefined]),
        tools: below(5) ? listed([...entries, optIn]) : "*",
      };
    }
  }
}
