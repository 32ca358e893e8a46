"""Calls GitLab with python-gitlab, as a guest of `keyhatch run`."""

import os

import gitlab

client = gitlab.Gitlab(private_token=os.environ["GITLAB_TOKEN"])
client.auth()
client.projects.list(membership=True, search="web")
assert client.projects.get("acme/web").default_branch == "main"

# A lazy project keeps its path, where a fetched one would go on by its id.
project = client.projects.get("acme/web", lazy=True)
project.members_all.list()
project.labels.list()
project.search("blobs", "hello")
project.repository_tree(path="docs", recursive=True)
assert project.files.get("docs/intro.md", ref="main").decode() == b"hello\n"
assert project.files.raw("docs/intro.md", ref="main") == b"hello\n"
project.branches.list()
project.branches.create({"branch": "fix-link", "ref": "main"})
project.commits.list(ref_name="main")
project.commits.get("main").diff()
project.repository_compare("main", "fix-link")
actions = [{"action": "update", "file_path": "README.md", "content": "hello"}]
project.commits.create({"branch": "fix-link", "commit_message": "Mend the link", "actions": actions})

project.issues.list(state="opened", labels=["bug", "web"])
project.issues.create({"title": "Broken link", "labels": ["bug"]})
issue = project.issues.get(7)
issue.notes.list()
issue.notes.create({"body": "Fixed."})
issue.state_event = "close"
issue.save()

project.mergerequests.list(state="opened")
project.mergerequests.create({"source_branch": "fix-link", "target_branch": "main", "title": "Mend the link"})
request = project.mergerequests.get(7)
client.http_list("/projects/acme%2Fweb/merge_requests/7/diffs")
request.diffs.get(request.diffs.list()[0].id)
request.approvals.get()
request.approval_state.get()
project.mergerequests.update(7, {"reviewer_ids": [1]})
request.notes.list()
request.notes.create({"body": "Looks good."})
request.discussions.list()
request.discussions.create({"body": "Why?"}).notes.create({"body": "Because."})
request.approve()
request.merge(should_remove_source_branch=True)

project.pipelines.list(ref="main")
pipeline = project.pipelines.get(300)
pipeline.jobs.list()
job = project.jobs.get(301)
assert job.trace() == b"1 test failed\n"
job.retry()
pipeline.retry()
pipeline.cancel()
