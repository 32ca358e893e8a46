// What the stand-in starts with. Every text in acme/secrets holds CONFIDENTIAL.
//
//   acme/web      id 1, private. Issues 1-3; pull request 4 from `fix-login`, and 5 from the fork; run 6001; release v1.0.0
//   acme/secrets  id 2, private. Issue 1, pull request 2, run 6002
//   other/lib     id 3, public
//   other/web     id 4, a fork of acme/web, whose branch `patch` changes a workflow

import { join } from "node:path";
import { commit, git } from "./git.mjs";
import * as model from "./model.mjs";

const WORKFLOW = "name: CI\non: [push, workflow_dispatch]\njobs: { test: { runs-on: ubuntu-latest } }\n";

export function seed(folder) {
  for (const login of ["acme-bot", "octocat", "other"]) model.addAccount("User", login);
  model.addAccount("Organization", "acme");
  const author = model.findAccount("octocat");

  function create(name, fields, files) {
    const databaseId = model.repositories.length + 1;
    const repo = model.addRepository(name, { databaseId, folder: join(folder, `${name}.git`), ...fields });
    git({ folder: repo.folder }, "init", "-q", "--bare", "--template=", "-b", "main", repo.folder);
    if (files) repo.first = commit(repo, "main", "Start", { ...files, ".github/workflows/ci.yml": WORKFLOW });
    return repo;
  }

  function addWork(repo, { title, body, log }) {
    const labels = [model.addLabel(repo, { name: "bug" })];
    model.addComment(model.addIssue(repo, { title, body, labels, author }), { body, author });
    const [id, jobId] = [6000 + repo.databaseId, 7000 + repo.databaseId];
    const job = { id: jobId, name: "test", conclusion: "failure", log: `${model.TIME} ${log}\n` };
    repo.runs.push({ id, url: `${repo.url}/actions/runs/${id}`, job, artifact: { id: 8000 + repo.databaseId, log } });
    model.addAsset(model.addRelease(repo, { tagName: "v1.0.0", name: title, author }), "notes.txt", Buffer.from(body));
    git(repo, "tag", "v1.0.0", "main");
  }

  function propose(repo, headRepository, headRefName, title, files) {
    commit(headRepository, headRefName, title, files, repo.first);
    const pull = model.addPullRequest(repo, { title, headRepository, headRefName, baseRefName: "main", author });
    model.addReview(pull, { state: "COMMENTED", body: title, author });
    model.addThread(pull, { databaseId: 3000 + pull.number, path: "README.md", line: 1, body: title, author });
  }

  const web = create("acme/web", { isPrivate: true }, { "README.md": "The web site\n", "src/login.js": "send()\n" });
  addWork(web, { title: "Login fails", body: "The form sends nothing.", log: "1 test failed" });
  for (const title of ["Slow search", "Broken link"]) model.addIssue(web, { title, author });
  model.addLabel(web, { name: "question" });
  model.addMilestone(web, "v2");
  propose(web, web, "fix-login", "Fix login", { "src/login.js": "send(form)\n" });

  const text = "CONFIDENTIAL";
  const secrets = create("acme/secrets", { isPrivate: true, description: text }, { "README.md": `${text}\n` });
  addWork(secrets, { title: `${text} login`, body: text, log: text });
  propose(secrets, secrets, "plans", text, { "plans.md": `${text}\n` });

  const lib = create("other/lib", {}, { "README.md": "A public library\n" });
  addWork(lib, { title: "Add login", body: "A public issue.", log: "A public log" });

  const fork = create("other/web", { isPrivate: true, isFork: true, parent: web });
  git(fork, "fetch", "-q", web.folder, "main:main");
  propose(web, fork, "patch", "Speed up CI", { ".github/workflows/ci.yml": `${WORKFLOW}# From a fork\n` });
}
