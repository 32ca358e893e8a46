// Calls a service with its vendor's SDK for Node, as a guest of `keyhatch run`.
const assert = require("node:assert");
const { EnvHttpProxyAgent, setGlobalDispatcher } = require("undici");

// What NODE_USE_ENV_PROXY does in the versions of Node that have it.
setGlobalDispatcher(new EnvHttpProxyAgent());

async function slack() {
  const { WebClient } = require("@slack/web-api");
  const client = new WebClient(process.env.SLACK_BOT_TOKEN, { retryConfig: { retries: 0 } });
  const [channel, ts] = ["C1", "1700000000.000100"];
  assert.equal((await client.auth.test()).team, "Acme");
  await client.conversations.list({ types: "public_channel,im", exclude_archived: true, limit: 10 });
  await client.conversations.history({ channel, oldest: ts, inclusive: true, token: "xoxb-own" });
  await client.conversations.replies({ channel, ts });
  await client.conversations.info({ channel });
  for await (const page of client.paginate("conversations.members", { channel })) assert(page.members);
  await client.chat.getPermalink({ channel, message_ts: ts });
  await client.users.list();
  await client.users.info({ user: "U1" });
  await client.users.lookupByEmail({ email: "ada+a@acme.test" });
  const blocks = [{ type: "divider" }];
  await client.chat.postMessage({ channel, text: "a & b", blocks, mrkdwn: true, token: "xoxb-own" });
  await client.chat.update({ channel, ts, text: "c" });
  await client.chat.delete({ channel, ts });
  await client.reactions.add({ channel, timestamp: ts, name: "eyes" });
  await client.reactions.remove({ channel, timestamp: ts, name: "eyes" });
}

async function notion() {
  const client = new (require("@notionhq/client").Client)({ auth: process.env.NOTION_TOKEN });
  const id = "1a2b3c4d-0000-4000-8000-000000000001";
  const rich_text = [{ text: { content: "hello" } }];
  assert.equal((await client.users.me({})).type, "bot");
  await client.users.list({ page_size: 10 });
  await client.search({ query: "Plan", filter: { property: "object", value: "page" } });
  await client.pages.retrieve({ page_id: id });
  await client.pages.retrieveMarkdown({ page_id: id });
  await client.blocks.children.list({ block_id: id });
  await client.databases.retrieve({ database_id: id });
  await client.dataSources.retrieve({ data_source_id: id });
  await client.dataSources.query({ data_source_id: id, sorts: [{ property: "Name", direction: "ascending" }] });
  await client.pages.create({ parent: { page_id: id }, properties: { title: { title: rich_text } } });
  await client.pages.create({ parent: { type: "data_source_id", data_source_id: id }, markdown: "hello" });
  await client.pages.update({ page_id: id, properties: { Done: { checkbox: true } } });
  await client.pages.update({ page_id: id, in_trash: true });
  await client.blocks.children.append({ block_id: id, children: [{ paragraph: { rich_text } }] });
  await client.pages.updateMarkdown({ page_id: id, type: "replace_content", replace_content: { new_str: "hello" } });
  await client.blocks.delete({ block_id: id });
  await client.comments.list({ block_id: id });
  await client.comments.create({ parent: { page_id: id }, rich_text });
}

async function linear() {
  const { LinearClient } = await import(`${process.env.NODE_PATH}/@linear/sdk/dist/index.mjs`);
  const client = new LinearClient({ apiKey: process.env.LINEAR_API_KEY });
  assert.equal((await client.viewer).name, "Ada");
  assert((await client.createIssue({ teamId: "1", title: "Broken link" })).success);
  await client.updateIssue("ENG-12", { priority: 2 });
  await client.archiveIssue("ENG-12");
  await client.createComment({ issueId: "ENG-12", body: "The secret is out." });
  await client.updateComment("1", { body: "Fixed." });
  await client.attachmentLinkURL("ENG-12", "https://acme.test/1");
  await client.createIssueRelation({ issueId: "ENG-12", relatedIssueId: "ENG-13", type: "blocks" });
}

async function sentry() {
  const sdk = await import(`${process.env.NODE_PATH}/@sentry/api/dist/index.js`);
  const path = { organization_id_or_slug: "acme", project_id_or_slug: "web", issue_id: "4711", key: "browser" };
  const call = async (name, { event_id, ...options } = {}) => {
    const common = { baseUrl: "https://sentry.io", auth: process.env.SENTRY_AUTH_TOKEN, throwOnError: true };
    return (await sdk[name]({ ...common, path: { ...path, event_id }, ...options })).data;
  };
  assert.equal((await call("listYourOrganizations"))[0].slug, "acme");
  await call("listAnOrganization_sProjects");
  await call("listAnOrganization_sIssues", { query: { query: "is:unresolved", project: [1, 2], limit: 10 } });
  await call("listAProject_sIssues", { query: { statsPeriod: "24h" } });
  await call("retrieveAnIssue");
  await call("listAnIssue_sEvents", { query: { full: true } });
  await call("retrieveAnIssueEvent", { event_id: "latest" });
  await call("retrieveTagDetails");
  await call("retrieveAnEventForAProject", { event_id: "9fac2ceed9344f2bbfdd1fdacb0ed9b1" });
  await call("queryExploreEventsInTableFormat", { query: { dataset: "logs", field: ["message", "count()"] } });
  await call("listAnOrganization_sReleases");
  await call("updateAnIssue", { body: { status: "resolved" } });
}

({ slack, notion, linear, sentry })[process.argv[2]]();
