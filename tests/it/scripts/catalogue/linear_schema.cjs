// Reads the tools of `linear`, and prints what in them is not in Linear's schema, which its SDK has as TypeScript types.
const { readdirSync, readFileSync } = require("node:fs");
const { parse, print } = require("graphql");

const folder = `${process.env.NODE_PATH}/@linear/sdk/dist`;
const file = readdirSync(folder).find((name) => /^index-.*\.d\.mts$/.test(name));
const types = new Map();
for (const [, name, body] of readFileSync(`${folder}/${file}`, "utf8").matchAll(/^type (\w+) = [^\n]*\{$(.*?)^\}/gms)) {
  const fields = body.matchAll(/^ {2}(\w+)\??: (?:(?:Input)?Maybe<|Array<|Scalars\[")*(\w+)/gm);
  types.set(name, new Map([...fields].map((match) => [match[1], match[2]])));
}

function typeOf(owner, field) {
  const type = types.get(owner)?.get(field);
  if (!type) throw new Error(`no ${owner}.${field}`);
  return type;
}

function checkSelections(owner, { selections }, variables) {
  for (const { name, arguments: given, selectionSet } of selections) {
    const type = typeOf(owner, name.value);
    for (const argument of given) {
      const wanted = typeOf(`${owner}${name.value[0].toUpperCase()}${name.value.slice(1)}Args`, argument.name.value);
      const isOther = argument.value.kind === "Variable" && variables[argument.value.name.value] !== wanted;
      if (isOther) throw new Error(`${argument.name.value} is a ${wanted}`);
    }
    if (types.has(type) !== Boolean(selectionSet) && type !== "Scalars") throw new Error(`${name.value} is a ${type}`);
    if (selectionSet) checkSelections(type, selectionSet, variables);
  }
}

function check(tool) {
  if (tool.graphql) return tool.graphql.mutation && typeOf("Mutation", tool.graphql.mutation);
  const [{ operation, variableDefinitions, selectionSet }] = parse(tool.body.fields.query).definitions;
  if ((operation === "query") !== ["read", "list"].includes(tool.kind)) throw new Error(`it is a ${operation}`);
  const named = variableDefinitions.map(({ variable, type }) => [variable.name.value, print(type).replace("!", "")]);
  const variables = Object.fromEntries(named);
  checkSelections(operation === "query" ? "Query" : "Mutation", selectionSet, variables);
  for (const argument of Object.keys(tool.input?.properties ?? {})) {
    const [, variable, ...path] = tool.params[argument].at.split(".");
    if (!path.reduce(typeOf, variables[variable])) throw new Error(`no $${variable}`);
  }
}

const problems = [];
for (const tool of JSON.parse(readFileSync(0, "utf8"))) {
  try {
    check(tool);
  } catch (error) {
    problems.push(`${tool.name}: ${error.message}`);
  }
}
console.log(JSON.stringify(problems));
