// Prints the operations of Notion's or Sentry's API, from the code that the vendor generates from its description.
const { readFileSync } = require("node:fs");

function notion() {
  const endpoints = Object.values(require("@notionhq/client/build/src/api-endpoints.js"));
  const placeholders = new Proxy({}, { get: (_, name) => `{${name}}` });
  return endpoints.map(({ method, path, queryParams, bodyParams }) => ({
    method: method.toUpperCase(),
    path: `v1/${path(placeholders)}`,
    query: queryParams,
    body: bodyParams,
  }));
}

function sentry() {
  const read = (name) => readFileSync(`${process.env.NODE_PATH}/@sentry/api/dist/${name}`, "utf8");
  const plain = (name) => name.replaceAll("_", "").toLowerCase();
  const calls = read("index.js").matchAll(/^var (\w+) = \(options\) => .*\.(\w+)\(\{$/gm);
  const methods = new Map([...calls].map(([, name, method]) => [plain(name), method.toUpperCase()]));
  return [...read("types.gen.d.ts").matchAll(/^export type (\w+)Data = \{$(.*?)^\};/gms)].map(([, name, type]) => {
    const names = (place) => {
      const fields = type.match(new RegExp(`^    ${place}\\??: \\{$(.*?)^    \\};`, "ms"))?.[1] ?? "";
      return [...fields.matchAll(/^ {8}(\w+)\??:/gm)].map((match) => match[1]);
    };
    const path = type.match(/^ {4}url: '(.*)'/m)[1];
    return { method: methods.get(plain(name)), path, query: names("query"), body: names("body") };
  });
}

console.log(JSON.stringify({ notion, sentry }[process.argv[2]]()));
