# GitHub: its REST API, its GraphQL API and git. tests/it/github.rs checks every REST tool against GitHub's OpenAPI description.
#
# Scopes are those of classic tokens. `repo` is the narrowest that reaches private repositories; on public ones reads
# need none and most writes only `public_repo`. Changing a file under .github/workflows also needs `workflow`.
#
# Anchors are defined where they are first used. Those that end in `_ids` name the arguments that a record keeps.
schema: 1
id: github
name: GitHub
description: >-
  Repositories, files, issues, pull requests, search and Actions on github.com. Lists come in pages: raise `page` until
  one is short.
category: development
hosts: [api.github.com, github.com]
# Where job logs are kept. The storage accounts are named one by one: anyone can own a name under blob.core.windows.net.
download_hosts: [
    "*.actions.githubusercontent.com",
    productionresultssa0.blob.core.windows.net, productionresultssa1.blob.core.windows.net,
    productionresultssa2.blob.core.windows.net, productionresultssa3.blob.core.windows.net,
    productionresultssa4.blob.core.windows.net, productionresultssa5.blob.core.windows.net,
    productionresultssa6.blob.core.windows.net, productionresultssa7.blob.core.windows.net,
    productionresultssa8.blob.core.windows.net, productionresultssa9.blob.core.windows.net,
    productionresultssa10.blob.core.windows.net, productionresultssa11.blob.core.windows.net,
    productionresultssa12.blob.core.windows.net, productionresultssa13.blob.core.windows.net,
    productionresultssa14.blob.core.windows.net, productionresultssa15.blob.core.windows.net,
    productionresultssa16.blob.core.windows.net, productionresultssa17.blob.core.windows.net,
    productionresultssa18.blob.core.windows.net, productionresultssa19.blob.core.windows.net,
  ]
# A renamed repository redirects to its id.
id_paths: [{ prefix: /repositories, stands_for: /repos/*/*, name: /full_name }]
targets:
  repository: { value: "{owner}/{repo}", ignore_case: true, pattern: '^[\w-]+/[\w.-]+$' }
headers: { Accept: application/vnd.github+json, X-GitHub-Api-Version: "2022-11-28" }
auth:
  type: bearer
  fields: [{ key: token, label: Access token, type: secret, required: true, env: GITHUB_TOKEN, also_env: [GH_TOKEN] }]
  # Not /user, which refuses the tokens of app installations and of Actions.
  verify: { method: GET, url: "https://api.github.com/rate_limit", refused: [401] }

tools:
  # Repositories

  - name: get_repository
    description: Get a repository's details, such as its default branch and visibility.
    <<: &read { method: GET, kind: read, scopes: [repo] }
    url: https://api.github.com/repos/{owner}/{repo}
    input:
      type: object
      properties: &repo
        owner: &account { type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9_-]*$', examples: [acme] }
        repo:
          type: string
          description: The name alone, without the owner.
          pattern: '^\.*[A-Za-z0-9_-][A-Za-z0-9._-]*$'
          examples: [web]
      required: [owner, repo]
    params: &repo_ids { owner: { audit: true }, repo: { audit: true } }
    example: &a_repo { name: web, full_name: acme/web, private: true, default_branch: main }

  - name: list_my_repositories
    description: List the repositories that the connected user owns or works on. Fails with an app's installation token.
    <<: &list { method: GET, kind: list, scopes: [repo] }
    paging: &by_link { argument: page, next: link }
    url: https://api.github.com/user/repos
    input:
      type: object
      properties:
        <<: &paging
          per_page: { type: integer, minimum: 1, maximum: 100, description: 30 if omitted. }
          page: { type: integer, minimum: 1 }
        visibility: { type: string, enum: [all, public, private] }
        sort: &repo_sort { type: string, enum: [created, updated, pushed, full_name] }
        direction: &direction { type: string, enum: [asc, desc] }
    example: [*a_repo]

  - name: get_user
    description: Get the connected user. Fails with an app's installation token.
    <<: *read
    url: https://api.github.com/user
    targets: none
    example: { login: acme-bot, id: 1 }

  - name: list_org_repositories
    description: List an organization's repositories.
    <<: *list
    paging: *by_link
    url: https://api.github.com/orgs/{org}/repos
    input:
      type: object
      properties:
        <<: *paging
        org: *account
        type: { type: string, enum: [all, public, private, forks, sources, member] }
        sort: *repo_sort
        direction: *direction
      required: [org]
    params: { org: { audit: true } }
    example: [*a_repo]

  - name: list_releases
    description: List a repository's releases with their notes. A tag that has no release is left out.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/releases
    input: &repo_page
      type: object
      properties: { <<: [*repo, *paging] }
      required: [owner, repo]
    params: *repo_ids
    example: [{ id: 3, tag_name: v1.2.0, draft: false, prerelease: false, body: Fixes the login form. }]

  # Contents

  - name: get_content
    description: >-
      Get a folder's entries, or a file's blob `sha` and base64 content (up to 1 MB). To read a file use get_raw_file;
      for the top folder use get_tree.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/contents/{path}
    input: &content
      type: object
      properties:
        <<: *repo
        path: &path
          type: string
          description: From the top of the repository, with no empty, `.` or `..` part.
          pattern: '^([^./]|\.[^./]|\.\.[^/])[^/]*(/([^./]|\.[^./]|\.\.[^/])[^/]*)*$'
          examples: [docs/intro.md]
        ref: &start { type: string, description: "A branch, tag or commit SHA. The default branch if omitted." }
      required: [owner, repo, path]
    params: &content_ids { <<: *repo_ids, path: &segments { segments: true, audit: true }, ref: { audit: true } }
    example:
      type: file
      path: docs/intro.md
      sha: &blob ce013625030ba8dba906f756967f9e9ca394464a
      encoding: base64
      content: aGVsbG8K

  - name: get_raw_file
    description: Read a file (up to 100 MB). The answer is the file itself, not JSON.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/contents/{path}
    headers: { Accept: application/vnd.github.raw+json }
    input: *content
    params: *content_ids
    example: "hello\n"

  - name: get_tree
    description: List the top folder of a branch, tag or commit, or all its paths. `truncated` marks a partial answer.
    <<: *list
    url: https://api.github.com/repos/{owner}/{repo}/git/trees/{tree_sha}
    input:
      type: object
      properties:
        <<: *repo
        tree_sha:
          type: string
          description: A branch, a tag, or the SHA of a commit or tree.
          pattern: '^[^./][^/]*(/[^./][^/]*)*$'
          examples: [main]
        # GitHub takes any value for yes, even `false`.
        recursive: { type: string, enum: ["1"], description: Give it to include subfolders. }
      required: [owner, repo, tree_sha]
    params: { <<: *repo_ids, tree_sha: *segments }
    example: { truncated: false, tree: [{ path: README.md, type: blob, sha: *blob, size: 6 }] }

  - name: create_or_update_file
    description: Commit one file's whole content. Replacing a file needs its present `sha`.
    <<: &write { kind: write, scopes: [repo] }
    method: PUT
    url: https://api.github.com/repos/{owner}/{repo}/contents/{path}
    input:
      type: object
      properties:
        <<: *repo
        path: *path
        message: &message { type: string, description: The commit message., examples: [Update the docs] }
        content: { type: string, description: Encoded as base64., examples: [aGVsbG8K] }
        sha: &blob_sha { type: string, description: The file's blob SHA from get_content., examples: [*blob] }
        branch: &branch { type: string, description: An existing branch. The default branch if omitted. }
      required: [owner, repo, path, message, content]
    params: &file_ids { <<: *repo_ids, path: *segments, branch: { audit: true } }
    example:
      content: { path: docs/intro.md, sha: *blob }
      commit: { sha: &commit c4f1a9d07be2835d6a1f0c9e47b8d2a35f6e701b }

  - name: delete_file
    description: Commit the removal of one file.
    <<: &delete { method: DELETE, kind: delete, scopes: [repo] }
    url: https://api.github.com/repos/{owner}/{repo}/contents/{path}
    input:
      type: object
      properties: { <<: *repo, path: *path, message: *message, sha: *blob_sha, branch: *branch }
      required: [owner, repo, path, message, sha]
    params: *file_ids
    example: { commit: { sha: *commit } }

  # Branches, tags and commits

  - name: list_branches
    description: List branches and the commit that each is at.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/branches
    input: *repo_page
    params: *repo_ids
    example: [{ name: main, protected: true, commit: { sha: *commit } }]

  - name: list_tags
    description: List tags and the commit that each marks.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/tags
    input: *repo_page
    params: *repo_ids
    example: [{ name: v1.2.0, commit: { sha: *commit } }]

  - name: get_ref
    description: Get the SHA that a branch or tag points to.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/git/ref/{ref}
    input: &ref
      type: object
      properties:
        <<: *repo
        ref:
          type: string
          description: "`heads/BRANCH` or `tags/TAG`, without `refs/`."
          pattern: '^(heads|tags)(/[^./][^/]*)+$'
          examples: [heads/fix-login]
      required: [owner, repo, ref]
    params: &ref_ids { <<: *repo_ids, ref: *segments }
    example: &a_ref { ref: refs/heads/fix-login, object: { type: commit, sha: *commit } }

  - name: create_ref
    description: Create a branch or a lightweight tag at a commit. get_ref gives the SHA of a branch to start from.
    <<: &post { method: POST, kind: write, scopes: [repo] }
    url: https://api.github.com/repos/{owner}/{repo}/git/refs
    input:
      type: object
      properties:
        <<: *repo
        ref:
          type: string
          description: "`refs/heads/BRANCH` or `refs/tags/TAG`."
          pattern: '^refs/(heads|tags)(/[^./][^/]*)+$'
          examples: [refs/heads/fix-login]
        sha: { type: string, description: The commit's full SHA., examples: [*commit] }
      required: [owner, repo, ref, sha]
    params: { <<: *repo_ids, ref: { audit: true }, sha: { audit: true } }
    example: *a_ref

  - name: delete_ref
    description: Delete a branch or tag.
    <<: *delete
    url: https://api.github.com/repos/{owner}/{repo}/git/refs/{ref}
    input: *ref
    params: *ref_ids
    example: {}

  - name: list_commits
    description: List commits, newest first.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/commits
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        sha: *start
        path: { type: string, description: Only commits that touch this file or folder. }
        author: { type: string, description: A login or an email address. }
        since: &time { type: string, description: "A time such as 2025-01-31T09:00:00Z." }
        until: *time
      required: [owner, repo]
    params: { <<: *repo_ids, sha: { audit: true }, path: { audit: true } }
    example: [&a_commit { sha: *commit, commit: { message: Fix the login form } }]

  - name: get_commit
    description: Get a commit with the patch of each changed file. Paging applies to the files.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/commits/{ref}
    input: &commit_page
      type: object
      properties:
        <<: [*repo, *paging]
        # No slash: `main/status` and `main/comments` are other endpoints.
        ref:
          type: string
          description: A commit SHA, branch or tag. For a name with a slash, get its SHA from get_ref.
          pattern: '^[^./][^/]*$'
          examples: [main]
      required: [owner, repo, ref]
    params: &commit_ids { <<: *repo_ids, ref: { audit: true } }
    example:
      sha: *commit
      commit: { message: Fix the login form }
      files: &some_files [{ filename: src/login.js, status: modified, patch: "@@ -1 +1 @@\n-send()\n+send(form)" }]

  - name: compare_commits
    description: Get the commits and file changes that one branch, tag or commit adds to another.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/compare/{basehead}
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        # No colon: `OWNER:BRANCH` would read a fork that `owner` and `repo` do not name.
        basehead:
          type: string
          description: "`BASE...HEAD`, both in this repository."
          pattern: '^[^./:][^/:]*(/[^./:][^/:]*)*$'
          examples: [main...fix-login]
      required: [owner, repo, basehead]
    params: { <<: *repo_ids, basehead: *segments }
    example: { status: ahead, ahead_by: 1, behind_by: 0, commits: [*a_commit], files: *some_files }

  - name: list_check_runs
    description: List the checks on a commit and how each ended. For a pull request, give its `head.sha`.
    <<: *list
    paging: { <<: *by_link, items: /check_runs }
    url: https://api.github.com/repos/{owner}/{repo}/commits/{ref}/check-runs
    input: *commit_page
    params: *commit_ids
    example: { total_count: 1, check_runs: [{ id: 7001, name: test, status: completed, conclusion: failure }] }

  # Issues

  - name: list_issues
    description: List a repository's issues. Pull requests are mixed in; they have a `pull_request` key.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/issues
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        state: &state_filter { type: string, enum: [open, closed, all], description: "`open` if omitted." }
        labels: { type: array, items: { type: string }, description: Only issues with all of these labels. }
        assignee: { type: string, description: "A login, `none`, or `*` for anyone." }
        creator: { type: string, description: A login. }
        milestone: { type: string, description: "A milestone's number, `none`, or `*` for any." }
        since: &since { type: string, description: "Only those changed since a time such as 2025-01-31T09:00:00Z." }
        sort: { type: string, enum: [created, updated, comments] }
        direction: *direction
      required: [owner, repo]
    params: { <<: *repo_ids, labels: { explode: false } }
    example:
      - &an_issue
        number: 42
        title: Login fails
        body: The form sends nothing.
        state: open
        user: &octocat { login: octocat }
        html_url: https://github.com/acme/web/issues/42

  - name: get_issue
    description: Get an issue's title, text, state, labels and assignees. For its comments use list_issue_comments.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}
    input:
      type: object
      properties: { <<: *repo, issue_number: &issue_number { type: integer, minimum: 1, examples: [42] } }
      required: [owner, repo, issue_number]
    params: &issue_ids { <<: *repo_ids, issue_number: { audit: true } }
    example: *an_issue

  - name: create_issue
    description: Open an issue.
    routine: true
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/issues
    input:
      type: object
      properties:
        <<: *repo
        title: { type: string, minLength: 1, examples: [Login fails] }
        body: &markdown { type: string, description: Markdown. }
        labels: &names { type: array, items: { type: string } }
        assignees: &logins { type: array, items: { type: string }, description: Logins. }
        milestone: &milestone { type: integer, minimum: 1, description: The milestone's number. }
      required: [owner, repo, title]
    params: *repo_ids
    example: *an_issue

  - name: update_issue
    description: Edit, close or reopen an issue. `labels` and `assignees` replace the whole list; what is omitted stays.
    <<: *write
    method: PATCH
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}
    input:
      type: object
      properties:
        <<: *repo
        issue_number: *issue_number
        title: { type: string, minLength: 1 }
        body: *markdown
        state: &state { type: string, enum: [open, closed] }
        state_reason: { type: string, enum: [completed, not_planned, reopened], description: Goes with `state`. }
        labels: *names
        assignees: *logins
        milestone: *milestone
      required: [owner, repo, issue_number]
    params: *issue_ids
    example: *an_issue

  - name: list_issue_comments
    description: List the comments on an issue, or in a pull request's conversation, oldest first.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/comments
    input:
      type: object
      properties: { <<: [*repo, *paging], issue_number: *issue_number, since: *since }
      required: [owner, repo, issue_number]
    params: *issue_ids
    example: [&a_comment { id: 1001, body: Thanks for the report., user: *octocat }]

  - name: create_issue_comment
    description: Comment on an issue, or on a pull request by giving its number as `issue_number`.
    routine: true
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/comments
    input:
      type: object
      properties:
        <<: *repo
        issue_number: *issue_number
        body: &comment { type: string, minLength: 1, description: Markdown., examples: [Thanks for the report.] }
      required: [owner, repo, issue_number, body]
    params: *issue_ids
    example: *a_comment

  - name: list_labels
    description: List the labels that a repository defines.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/labels
    input: *repo_page
    params: *repo_ids
    example: &some_labels [{ name: bug, color: d73a4a }]

  - name: add_labels
    description: Put labels on an issue or pull request, keeping those it has.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/labels
    input:
      type: object
      properties:
        <<: *repo
        issue_number: *issue_number
        labels: { type: array, items: { type: string }, minItems: 1, examples: [[bug]] }
      required: [owner, repo, issue_number, labels]
    params: *issue_ids
    example: *some_labels

  - name: remove_label
    description: Take one label off an issue or pull request. Answers with those that remain.
    <<: *write
    method: DELETE
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/labels/{name}
    input:
      type: object
      properties:
        <<: *repo
        issue_number: *issue_number
        name:
          type: string
          pattern: '^([^./]|\.[^./]|\.\.[^/])[^/]*(/([^./]|\.[^./]|\.\.[^/])[^/]*)*$'
          examples: [question]
      required: [owner, repo, issue_number, name]
    params: { <<: *repo_ids, issue_number: { audit: true }, name: { audit: true } }
    example: *some_labels

  # Pull requests

  - name: list_pull_requests
    description: List a repository's pull requests.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/pulls
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        state: *state_filter
        head: { type: string, description: "Only those from this branch, written `OWNER:BRANCH`." }
        base: { type: string, description: Only those into this branch. }
        sort: { type: string, enum: [created, updated, popularity, long-running] }
        direction: *direction
      required: [owner, repo]
    params: *repo_ids
    example:
      - &a_pull
        number: 43
        title: Fix the login form
        state: open
        user: *octocat
        head: { ref: fix-login, sha: *commit }
        base: { ref: main }
        html_url: https://github.com/acme/web/pull/43

  - name: get_pull_request
    description: Get a pull request's text, branches and state. `mergeable` is null until GitHub has worked it out.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}
    input: &pull
      type: object
      properties: { <<: *repo, pull_number: &pull_number { type: integer, minimum: 1, examples: [43] } }
      required: [owner, repo, pull_number]
    params: &pull_ids { <<: *repo_ids, pull_number: { audit: true } }
    example: *a_pull

  - name: get_pull_request_diff
    description: Get a pull request as one unified diff, not JSON. If it is too large, use list_pull_request_files.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}
    headers: { Accept: application/vnd.github.diff }
    input: *pull
    params: *pull_ids
    example: "--- a/src/login.js\n+++ b/src/login.js\n@@ -1 +1 @@\n-send()\n+send(form)\n"

  - name: list_pull_request_files
    description: List the files that a pull request changes, with their patches.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/files
    input: &pull_page
      type: object
      properties: { <<: [*repo, *paging], pull_number: *pull_number }
      required: [owner, repo, pull_number]
    params: *pull_ids
    example: *some_files

  - name: create_pull_request
    description: Open a pull request from a branch that is already on GitHub.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/pulls
    input:
      type: object
      properties:
        <<: *repo
        title: { type: string, minLength: 1, examples: [Fix the login form] }
        head:
          type: string
          description: The branch with the changes; `OWNER:BRANCH` if it is in a fork.
          examples: [fix-login]
        base: &base { type: string, description: The branch to merge into., examples: [main] }
        body: *markdown
        draft: { type: boolean }
      required: [owner, repo, title, head, base]
    params: { <<: *repo_ids, head: { audit: true }, base: { audit: true } }
    example: *a_pull

  - name: update_pull_request
    description: Edit, retarget, close or reopen a pull request. What is omitted stays.
    <<: *write
    method: PATCH
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}
    input:
      type: object
      properties:
        <<: *repo
        pull_number: *pull_number
        title: { type: string, minLength: 1 }
        body: *markdown
        state: *state
        base: *base
      required: [owner, repo, pull_number]
    params: { <<: *repo_ids, pull_number: { audit: true }, base: { audit: true } }
    example: *a_pull

  - name: list_reviews
    description: List a pull request's reviews and their verdicts, oldest first.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/reviews
    input: *pull_page
    params: *pull_ids
    example: [&a_review { id: 2001, state: COMMENTED, body: This needs a test., user: *octocat }]

  - name: create_review
    description: Submit a review of a pull request, optionally with comments on lines of its diff.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/reviews
    input:
      type: object
      properties:
        <<: *repo
        pull_number: *pull_number
        # Required here: without it GitHub keeps a draft, which no tool can submit.
        event: { type: string, enum: [COMMENT, REQUEST_CHANGES, APPROVE], examples: [COMMENT] }
        body: { type: string, description: Markdown., examples: [This needs a test.] }
        commit_id: { type: string, description: The SHA that was reviewed. The latest commit if omitted. }
        comments:
          type: array
          items:
            type: object
            properties:
              path: { type: string }
              body: *markdown
              line: { type: integer, minimum: 1, description: A line number in the file; the diff must show it. }
              side: &side { type: string, enum: [LEFT, RIGHT], description: "LEFT is the old file, RIGHT the new." }
              start_line: { type: integer, minimum: 1, description: Starts a range that ends at `line`. }
              start_side: *side
            required: [path, body, line]
            additionalProperties: false
      required: [owner, repo, pull_number, event, body]
    params: { <<: *repo_ids, pull_number: { audit: true }, event: { audit: true } }
    example: *a_review

  - name: list_review_comments
    description: List the comments on lines of a pull request's diff. For its conversation use list_issue_comments.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/comments
    input: *pull_page
    params: *pull_ids
    example: [{ id: 3001, path: src/login.js, line: 1, body: This needs a test., user: *octocat }]

  - name: reply_to_review_comment
    description: Reply in a thread on a pull request's diff.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies
    input:
      type: object
      properties:
        <<: *repo
        pull_number: *pull_number
        comment_id: { type: integer, minimum: 1, description: The thread's first comment., examples: [3001] }
        body: *comment
      required: [owner, repo, pull_number, comment_id, body]
    params: { <<: *repo_ids, pull_number: { audit: true }, comment_id: { audit: true } }
    example: { id: 3002, in_reply_to_id: 3001, body: Thanks for the report., user: *octocat }

  - name: merge_pull_request
    description: Merge a pull request into its base branch now.
    <<: *write
    method: PUT
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/merge
    input:
      type: object
      properties:
        <<: *repo
        pull_number: *pull_number
        merge_method: { type: string, enum: [merge, squash, rebase] }
        sha: { type: string, description: Merge only if the head is still at this commit. }
        commit_title: { type: string }
        commit_message: { type: string }
      required: [owner, repo, pull_number]
    params: { <<: *repo_ids, pull_number: { audit: true }, sha: { audit: true } }
    example: { merged: true, sha: *commit }

  # Search. These take no `owner` or `repo`: they see everything that the credential sees.

  - name: search_issues
    description: Search issues or pull requests across repositories.
    <<: *list
    paging: { <<: *by_link, items: /items }
    url: https://api.github.com/search/issues
    targets: { search: q }
    input:
      type: object
      properties:
        <<: *paging
        q:
          type: string
          description: Words and qualifiers such as `repo:`, `label:` and `author:`. Include `is:issue` or `is:pr`.
          examples: ["login repo:acme/web is:issue is:open"]
        sort: { type: string, enum: [created, updated, comments, reactions], description: Best match if omitted. }
        order: *direction
      required: [q]
    example: { total_count: 1, incomplete_results: false, items: [*an_issue] }

  - name: search_code
    description: Find files by their content, on default branches only. Answers with paths, not the matching lines.
    <<: *list
    paging: { <<: *by_link, items: /items }
    url: https://api.github.com/search/code
    targets: { search: q }
    input:
      type: object
      properties:
        <<: *paging
        q:
          type: string
          description: At least one word, and qualifiers such as `repo:` and `path:`. No regular expressions.
          examples: ["send repo:acme/web"]
      required: [q]
    example: { total_count: 1, incomplete_results: false, items: [{ path: src/login.js, sha: *blob }] }

  - name: search_repositories
    description: Search repositories by name, description and topic.
    <<: *list
    paging: { <<: *by_link, items: /items }
    url: https://api.github.com/search/repositories
    targets: { search: q }
    input:
      type: object
      properties:
        <<: *paging
        q:
          type: string
          description: Words and qualifiers such as `org:`, `language:` and `topic:`.
          examples: ["web org:acme"]
        sort: { type: string, enum: [stars, forks, updated], description: Best match if omitted. }
        order: *direction
      required: [q]
    example: { total_count: 1, incomplete_results: false, items: [*a_repo] }

  # Actions

  - name: list_workflows
    description: List a repository's workflows and their files.
    <<: *list
    paging: { <<: *by_link, items: /workflows }
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows
    input: *repo_page
    params: *repo_ids
    example: { total_count: 1, workflows: [{ id: 5001, name: CI, path: .github/workflows/ci.yml, state: active }] }

  - name: list_workflow_runs
    description: List the runs of all of a repository's workflows, newest first.
    <<: *list
    paging: { <<: *by_link, items: /workflow_runs }
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        branch: { type: string }
        head_sha: { type: string, description: A commit's full SHA. }
        event: { type: string, description: "The trigger, such as `push`, `pull_request` or `workflow_dispatch`." }
        actor: { type: string, description: The login that started the run. }
        status:
          type: string
          enum: [queued, in_progress, waiting, completed, success, failure, cancelled, timed_out, action_required]
      required: [owner, repo]
    params: *repo_ids
    example:
      total_count: 1
      workflow_runs: [&a_run { id: 6001, name: CI, head_sha: *commit, status: completed, conclusion: failure }]

  - name: get_workflow_run
    description: Get a run's `status` and, once that is `completed`, its `conclusion`.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}
    input: &run
      type: object
      properties: { <<: *repo, run_id: &run_id { type: integer, minimum: 1, examples: [6001] } }
      required: [owner, repo, run_id]
    params: &run_ids { <<: *repo_ids, run_id: { audit: true } }
    example: *a_run

  - name: list_workflow_jobs
    description: List the jobs of a run's latest attempt, with how each step ended.
    <<: *list
    paging: { <<: *by_link, items: /jobs }
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/jobs
    input:
      type: object
      properties: { <<: [*repo, *paging], run_id: *run_id }
      required: [owner, repo, run_id]
    params: *run_ids
    example: { total_count: 1, jobs: [{ id: 7001, run_id: 6001, name: test, status: completed, conclusion: failure }] }

  - name: get_job_logs
    description: Get a finished job's log as plain text. It can be very long, so save it to a file and search that.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/jobs/{job_id}/logs
    input:
      type: object
      properties:
        <<: *repo
        job_id: { type: integer, minimum: 1, description: From list_workflow_jobs., examples: [7001] }
      required: [owner, repo, job_id]
    params: { <<: *repo_ids, job_id: { audit: true } }
    example: "2025-01-31T09:00:00.0000000Z 1 test failed\n"

  - name: dispatch_workflow
    description: Start a workflow that has a `workflow_dispatch` trigger.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows/{workflow_id}/dispatches
    input:
      type: object
      properties:
        <<: *repo
        workflow_id:
          type: string
          description: The workflow's file name, or its id as a string.
          pattern: '^([0-9]+|[^/]+\.ya?ml)$'
          examples: [ci.yml]
        ref: { type: string, description: The branch or tag to run on., examples: [main] }
        inputs:
          type: object
          description: Values for the inputs that the workflow declares.
          additionalProperties: true
          maxProperties: 25
        return_run_details: { type: boolean, description: Answer with the new run's id; else the answer is empty. }
      required: [owner, repo, workflow_id, ref]
    params: { <<: *repo_ids, workflow_id: { audit: true }, ref: { audit: true } }
    example: { workflow_run_id: 6001 }

  - name: rerun_workflow_run
    description: Run every job of a finished run again, on the same commit.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/rerun
    input: *run
    params: *run_ids
    example: {}

  - name: rerun_failed_jobs
    description: Run only a finished run's failed jobs again, and the jobs that need them.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/rerun-failed-jobs
    input: *run
    params: *run_ids
    example: {}

  - name: cancel_workflow_run
    description: Ask a queued or running run to stop. get_workflow_run shows when it has.
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/cancel
    input: *run
    params: *run_ids
    example: {}

  # Git

  - name: git_fetch
    description: Clone or fetch a repository with git.
    <<: &git
      method: POST
      url: https://github.com/{owner}/{repo}.git
      basic_user: x-access-token
      input: { type: object, properties: *repo, required: [owner, repo] }
      params: *repo_ids
      scopes: [repo]
    git: fetch

  - name: git_push
    description: Push to a repository with git, which can also overwrite and delete branches and tags.
    <<: *git
    git: push

  # GraphQL, as gh uses it. A mutation that is not listed is refused. `routine.when` and `summary` see its arguments.

  - name: graphql_query
    description: Run a GraphQL query.
    <<: &graphql { method: POST, url: "https://api.github.com/graphql", scopes: [repo] }
    graphql: query
    example: { data: {} }

  - name: graphql_create_issue
    description: Open an issue, by GraphQL.
    summary: "Open the issue {input.title} in {input.repositoryId}"
    <<: *graphql
    graphql: { mutation: createIssue }
    routine: true

  - name: graphql_update_issue
    description: Change an issue's title, body or state, by GraphQL.
    summary: "Edit {input.id}[, {input.id.title}]"
    <<: *graphql
    graphql: { mutation: updateIssue }
    routine: true

  - name: graphql_close_issue
    description: Close an issue, by GraphQL.
    summary: "Close {input.issueId}[, {input.issueId.title}]"
    <<: *graphql
    graphql: { mutation: closeIssue }
    routine: true

  - name: graphql_reopen_issue
    description: Reopen an issue, by GraphQL.
    summary: "Reopen {input.issueId}[, {input.issueId.title}]"
    <<: *graphql
    graphql: { mutation: reopenIssue }
    routine: true

  - name: graphql_delete_issue
    description: Delete an issue, by GraphQL.
    summary: "Delete {input.issueId}[, {input.issueId.title}]"
    <<: *graphql
    graphql: { mutation: deleteIssue }
    kind: delete

  - name: graphql_transfer_issue
    description: Move an issue to another repository, by GraphQL.
    summary: "Move {input.issueId} to {input.repositoryId}"
    <<: *graphql
    graphql: { mutation: transferIssue }

  - name: graphql_pin_issue
    description: Pin an issue, by GraphQL.
    summary: "Pin {input.issueId}[, {input.issueId.title}]"
    <<: *graphql
    graphql: { mutation: pinIssue }

  - name: graphql_unpin_issue
    description: Unpin an issue, by GraphQL.
    summary: "Unpin {input.issueId}[, {input.issueId.title}]"
    <<: *graphql
    graphql: { mutation: unpinIssue }

  - name: graphql_lock_lockable
    description: Lock a conversation, by GraphQL.
    summary: "Lock {input.lockableId}[, {input.lockableId.title}]"
    <<: *graphql
    graphql: { mutation: lockLockable }

  - name: graphql_unlock_lockable
    description: Unlock a conversation, by GraphQL.
    summary: "Unlock {input.lockableId}[, {input.lockableId.title}]"
    <<: *graphql
    graphql: { mutation: unlockLockable }

  - name: graphql_update_issue_issue_type
    description: Set an issue's type, by GraphQL.
    summary: "Set the type of {input.issueId}[, {input.issueId.title}]"
    <<: *graphql
    graphql: { mutation: updateIssueIssueType }
    routine: true

  - name: graphql_add_sub_issue
    description: Make one issue a part of another, by GraphQL.
    summary: "Make {input.subIssueId} a part of {input.issueId}"
    <<: *graphql
    graphql: { mutation: addSubIssue }
    routine: true

  - name: graphql_remove_sub_issue
    description: Take a sub-issue from its parent, by GraphQL.
    summary: "Take {input.subIssueId} out of {input.issueId}"
    <<: *graphql
    graphql: { mutation: removeSubIssue }
    routine: true

  - name: graphql_add_blocked_by
    description: Mark an issue as blocked by another, by GraphQL.
    summary: "Mark {input.issueId} as blocked by {input.blockingIssueId}"
    <<: *graphql
    graphql: { mutation: addBlockedBy }
    routine: true

  - name: graphql_remove_blocked_by
    description: Mark an issue as no longer blocked by another, by GraphQL.
    summary: "Mark {input.issueId} as not blocked by {input.blockingIssueId}"
    <<: *graphql
    graphql: { mutation: removeBlockedBy }
    routine: true

  - name: graphql_create_linked_branch
    description: Create a branch for an issue, by GraphQL.
    summary: "Create a branch[ {input.name}] for {input.issueId}"
    <<: *graphql
    graphql: { mutation: createLinkedBranch }

  - name: graphql_add_comment
    description: Comment on an issue or a pull request, by GraphQL.
    summary: "Comment on {input.subjectId}[, {input.subjectId.title}]"
    <<: *graphql
    graphql: { mutation: addComment }
    routine: true

  - name: graphql_update_issue_comment
    description: Edit a comment, by GraphQL.
    summary: "Edit the comment {input.id}"
    <<: *graphql
    graphql: { mutation: updateIssueComment }
    routine: true

  - name: graphql_delete_issue_comment
    description: Delete a comment, by GraphQL.
    summary: "Delete the comment {input.id}"
    <<: *graphql
    graphql: { mutation: deleteIssueComment }
    kind: delete

  - name: graphql_add_reaction
    description: React with an emoji, by GraphQL.
    summary: "React to {input.subjectId} with {input.content}"
    <<: *graphql
    graphql: { mutation: addReaction }
    routine: true

  - name: graphql_add_labels_to_labelable
    description: Label an issue or a pull request, by GraphQL.
    summary: "Label {input.labelableId}[ with {input.labelIds}]"
    <<: *graphql
    graphql: { mutation: addLabelsToLabelable }
    routine: true

  - name: graphql_remove_labels_from_labelable
    description: Take labels off an issue or a pull request, by GraphQL.
    summary: "Take labels off {input.labelableId}[, {input.labelableId.title}]"
    <<: *graphql
    graphql: { mutation: removeLabelsFromLabelable }
    routine: true

  - name: graphql_replace_actors_for_assignable
    description: Set who an issue or a pull request is assigned to, by GraphQL.
    summary: "Set the assignees of {input.assignableId}[ to {input.actorLogins}]"
    <<: *graphql
    graphql: { mutation: replaceActorsForAssignable }
    routine: true

  - name: graphql_create_pull_request
    description: Open a pull request, by GraphQL.
    summary: "Open the pull request {input.title} in {input.repositoryId}, from {input.headRefName} into {input.baseRefName}"
    <<: *graphql
    graphql: { mutation: createPullRequest }
    routine: true

  - name: graphql_update_pull_request
    description: Change a pull request's title, body, base or state, by GraphQL.
    summary: "Edit {input.pullRequestId}[, {input.pullRequestId.title}]"
    <<: *graphql
    graphql: { mutation: updatePullRequest }
    # A new base changes what a merge would do.
    routine: { when: { properties: { input: { properties: { baseRefName: { type: "null" } } } } } }

  - name: graphql_close_pull_request
    description: Close a pull request, by GraphQL.
    summary: "Close {input.pullRequestId}[, {input.pullRequestId.title}]"
    <<: *graphql
    graphql: { mutation: closePullRequest }
    routine: true

  - name: graphql_reopen_pull_request
    description: Reopen a pull request, by GraphQL.
    summary: "Reopen {input.pullRequestId}[, {input.pullRequestId.title}]"
    <<: *graphql
    graphql: { mutation: reopenPullRequest }
    routine: true

  - name: graphql_mark_pull_request_ready_for_review
    description: Take a pull request out of draft, by GraphQL.
    summary: "Mark {input.pullRequestId} as ready for review"
    <<: *graphql
    graphql: { mutation: markPullRequestReadyForReview }
    routine: true

  - name: graphql_convert_pull_request_to_draft
    description: Make a pull request a draft, by GraphQL.
    summary: "Make {input.pullRequestId} a draft"
    <<: *graphql
    graphql: { mutation: convertPullRequestToDraft }
    routine: true

  - name: graphql_request_reviews
    description: Ask for reviews of a pull request, by GraphQL.
    summary: "Ask for reviews of {input.pullRequestId}[, {input.pullRequestId.title}]"
    <<: *graphql
    graphql: { mutation: requestReviews }
    routine: true

  - name: graphql_request_reviews_by_login
    description: Ask users or teams by name for reviews of a pull request, by GraphQL.
    summary: "Ask[ {input.userLogins}] for reviews of {input.pullRequestId}[, {input.pullRequestId.title}]"
    <<: *graphql
    graphql: { mutation: requestReviewsByLogin }
    routine: true

  - name: graphql_add_pull_request_review
    description: Review a pull request, by GraphQL.
    summary: "Review {input.pullRequestId}[, {input.pullRequestId.title}][: {input.event}]"
    <<: *graphql
    graphql: { mutation: addPullRequestReview }
    routine: &unless_it_approves
      when: { properties: { input: { type: object, properties: { event: { enum: [COMMENT, REQUEST_CHANGES, null] } } } } }

  - name: graphql_submit_pull_request_review
    description: Submit a pending review, by GraphQL.
    summary: "Submit a review[ of {input.pullRequestId}][ at {input.pullRequestReviewId}]: {input.event}"
    <<: *graphql
    graphql: { mutation: submitPullRequestReview }
    routine: *unless_it_approves

  - name: graphql_add_pull_request_review_thread
    description: Comment on lines of a pull request, by GraphQL.
    summary: "Comment on[ {input.path} in] {input.pullRequestId}"
    <<: *graphql
    graphql: { mutation: addPullRequestReviewThread }
    routine: true

  - name: graphql_add_pull_request_review_thread_reply
    description: Reply in a review thread, by GraphQL.
    summary: "Reply to the thread {input.pullRequestReviewThreadId}"
    <<: *graphql
    graphql: { mutation: addPullRequestReviewThreadReply }
    routine: true

  - name: graphql_update_pull_request_review_comment
    description: Edit a comment in a review thread, by GraphQL.
    summary: "Edit the comment {input.pullRequestReviewCommentId}"
    <<: *graphql
    graphql: { mutation: updatePullRequestReviewComment }
    routine: true

  - name: graphql_resolve_review_thread
    description: Mark a review thread as resolved, by GraphQL.
    summary: "Resolve the thread {input.threadId}"
    <<: *graphql
    graphql: { mutation: resolveReviewThread }
    routine: true

  - name: graphql_unresolve_review_thread
    description: Mark a review thread as not resolved, by GraphQL.
    summary: "Reopen the thread {input.threadId}"
    <<: *graphql
    graphql: { mutation: unresolveReviewThread }
    routine: true

  - name: graphql_update_pull_request_branch
    description: Bring a pull request's branch up to date with its base, by GraphQL.
    summary: "Update the branch[ {input.pullRequestId.headRefName}] of {input.pullRequestId}[ by {input.updateMethod}]"
    <<: *graphql
    graphql: { mutation: updatePullRequestBranch }

  - name: graphql_merge_pull_request
    description: Merge a pull request, by GraphQL.
    summary: "Merge {input.pullRequestId}[, {input.pullRequestId.title}, into {input.pullRequestId.baseRefName}]"
    <<: *graphql
    graphql: { mutation: mergePullRequest }

  - name: graphql_enable_pull_request_auto_merge
    description: Merge a pull request, or queue it, once its checks pass, by GraphQL.
    summary: "Auto-merge {input.pullRequestId}[, {input.pullRequestId.title}, into {input.pullRequestId.baseRefName}]"
    <<: *graphql
    graphql: { mutation: enablePullRequestAutoMerge }

  - name: graphql_disable_pull_request_auto_merge
    description: Turn a pull request's auto-merge off, by GraphQL.
    summary: "Turn auto-merge off for {input.pullRequestId}[, {input.pullRequestId.title}]"
    <<: *graphql
    graphql: { mutation: disablePullRequestAutoMerge }

  - name: graphql_enqueue_pull_request
    description: Add a pull request to the merge queue, by GraphQL.
    summary: "Queue the merge of {input.pullRequestId}[, {input.pullRequestId.title}, into {input.pullRequestId.baseRefName}]"
    <<: *graphql
    graphql: { mutation: enqueuePullRequest }

  - name: graphql_revert_pull_request
    description: Create a branch and a pull request that undo a merged one, by GraphQL.
    summary: "Revert {input.pullRequestId}[, {input.pullRequestId.title}]"
    <<: *graphql
    graphql: { mutation: revertPullRequest }

search:
  qualifier: repo
  value: "{owner}/{repo}"
  wider: [org, user, owner]
  groups_when: { advanced_search: ["true"], type: [ISSUE_ADVANCED] }

# What GraphQL may use under a `where` or targets. tests/it/github/field_list.rs checks it against GitHub's schema.
#
# Before you add a field, ask whether it can give something of another repository, and whether an agent can make it do so
# by a routine write. That is why rendered HTML, timelines, and URLs with a token in them are left out.
graphql:
  entries:
    repository: { type: Repository, target: { owner: owner, repo: name } }
    node: { type: Node, ids: id }
    nodes: { type: Node, ids: ids }
    search: { type: SearchResultItemConnection, search: query, only: { type: [ISSUE, ISSUE_ADVANCED] } }

  views:
    within:
      Repository: >-
        allowUpdateBranch archivedAt assignableUsers:UserConnection autoMergeAllowed codeOfConduct:CodeOfConduct
        contactLinks:RepositoryContactLink createdAt databaseId defaultBranchRef:Ref deleteBranchOnMerge description
        diskUsage forkCount forkingAllowed fundingLinks:FundingLink hasDiscussionsEnabled hasIssuesEnabled
        hasProjectsEnabled hasWikiEnabled homepageUrl isArchived isBlankIssuesEnabled isEmpty isFork isInOrganization
        isMirror isPrivate isSecurityPolicyEnabled isTemplate isUserConfigurationRepository issue:Issue
        issueOrPullRequest:IssueOrPullRequest issueTemplates:IssueTemplate issueTypes:IssueTypeConnection
        issues:IssueConnection label:Label labels:LabelConnection languages:LanguageConnection latestRelease:Release
        licenseInfo:License mentionableUsers:UserConnection mergeCommitAllowed milestone:Milestone
        milestones:MilestoneConnection mirrorUrl object:GitObject openGraphImageUrl parent:Repository@upstream
        primaryLanguage:Language projectsV2:ProjectV2Connection@linked pullRequest:PullRequest
        pullRequestTemplates:PullRequestTemplate pullRequests:PullRequestConnection pushedAt rebaseMergeAllowed ref:Ref
        refs:RefConnection release:Release releases:ReleaseConnection repositoryTopics:RepositoryTopicConnection
        securityPolicyUrl squashMergeAllowed sshUrl stargazerCount suggestedActors:ActorConnection
        templateRepository:Repository@outside updatedAt usesCustomOpenGraphImage viewerCanAdminister
        viewerDefaultCommitEmail viewerDefaultMergeMethod viewerHasStarred viewerPermission viewerPossibleCommitEmails
        viewerSubscription visibility watchers:UserConnection
      CodeOfConduct License: key name url
      License: nickname spdxId
      RepositoryContactLink: about name url
      FundingLink: platform url
      IssueTemplate: about body name title
      PullRequestTemplate: body filename
      Language Topic: name
      LanguageEdge: size
      RepositoryTopic: topic:Topic
      Label IssueType: color description id name
      Label: createdAt isDefault updatedAt url
      Milestone: closed description dueOn id number state title url
      Release: >-
        author:User createdAt databaseId description id immutable isDraft isLatest isPrerelease name publishedAt
        tagName url
      SearchResultItemConnection: issueCount

      Issue PullRequest IssueComment PullRequestReview PullRequestReviewComment Comment: >-
        author:Actor authorAssociation body createdAt id includesCreatedEdit lastEditedAt updatedAt viewerDidAuthor
      Issue PullRequest IssueComment PullRequestReview PullRequestReviewComment: >-
        databaseId fullDatabaseId reactionGroups:ReactionGroup repository:Repository url
      Issue PullRequest Assignable: assignedActors:AssigneeConnection assignees:UserConnection
      Issue PullRequest Labelable: labels:LabelConnection
      Issue PullRequest Lockable: activeLockReason locked
      Issue PullRequest: >-
        closed closedAt comments:IssueCommentConnection milestone:Milestone participants:UserConnection
        projectCards:ProjectCardConnection@linked projectItems:ProjectV2ItemConnection@linked state
        suggestedActors:AssigneeConnection title
      Issue: >-
        blockedBy:IssueConnection@linked blocking:IssueConnection@linked
        closedByPullRequestsReferences:PullRequestConnection@outside isPinned issueType:IssueType
        linkedBranches:LinkedBranchConnection@outside parent:Issue@linked stateReason subIssues:IssueConnection@linked
        subIssuesSummary:SubIssuesSummary
      SubIssuesSummary: completed percentCompleted total
      IssueComment PullRequestReview PullRequestReviewComment: isMinimized minimizedReason
      ReactionGroup: content users:ReactingUserConnection viewerHasReacted
      ReactingUserConnection: nodes:User
      ReactingUserEdge: node:User
      Reaction: content id

      PullRequest: >-
        additions autoMergeRequest:AutoMergeRequest baseRef:Ref baseRefName baseRefOid baseRepository:Repository
        changedFiles closingIssuesReferences:IssueConnection@outside commits:PullRequestCommitConnection deletions
        files:PullRequestChangedFileConnection headRef:Ref@outside headRefName headRefOid
        headRepository:Repository@outside headRepositoryOwner:RepositoryOwner isCrossRepository isDraft isInMergeQueue
        isMergeQueueEnabled latestOpinionatedReviews:PullRequestReviewConnection
        latestReviews:PullRequestReviewConnection maintainerCanModify mergeCommit:Commit
        mergeQueueEntry:MergeQueueEntry mergeStateStatus mergeable merged mergedAt mergedBy:Actor
        potentialMergeCommit:Commit reviewDecision reviewRequests:ReviewRequestConnection
        reviewThreads:PullRequestReviewThreadConnection reviews:PullRequestReviewConnection
        statusCheckRollup:StatusCheckRollup suggestedReviewerActors:SuggestedReviewerActorConnection viewerMergeBodyText
        viewerMergeHeadlineText
      AutoMergeRequest: authorEmail commitBody commitHeadline enabledAt enabledBy:Actor mergeMethod
      MergeQueueEntry: enqueuedAt id position state
      PullRequestChangedFile: additions changeType deletions path
      PullRequestCommit: commit:Commit
      ReviewRequest: asCodeOwner requestedReviewer:RequestedReviewer
      SuggestedReviewerActor: isAuthor isCommenter reviewer:Actor
      PullRequestReview PullRequestReviewComment: commit:Commit pullRequest:PullRequest state
      PullRequestReview PullRequestReviewThread: comments:PullRequestReviewCommentConnection
      PullRequestReview: submittedAt
      PullRequestReviewComment PullRequestReviewThread: line originalLine originalStartLine path startLine subjectType
      PullRequestReviewComment: >-
        diffHunk originalCommit:Commit originalPosition outdated position pullRequestReview:PullRequestReview
        replyTo:PullRequestReviewComment
      PullRequestReviewThread: >-
        diffSide id isCollapsed isOutdated isResolved pullRequest:PullRequest resolvedBy:User startDiffSide
        viewerCanReply viewerCanResolve viewerCanUnresolve

      # `compare` takes the branch of any fork.
      Ref: branchProtectionRule:BranchProtectionRule compare:Comparison@outside prefix target:GitObject
      BranchProtectionRule: requiredApprovingReviewCount requiresStrictStatusChecks
      GitObject Commit Tree Blob Tag: abbreviatedOid id oid
      Commit: >-
        additions author:GitActor authoredDate authors:GitActorConnection committedDate committer:GitActor deletions
        history:CommitHistoryConnection message messageBody messageHeadline parents:CommitConnection
        statusCheckRollup:StatusCheckRollup tree:Tree url
      CommitHistoryConnection: edges:CommitEdge nodes:Commit
      GitActor: date email name user:User
      Tree: entries:TreeEntry
      TreeEntry: mode name object:GitObject path type
      Blob: byteSize isBinary isTruncated text
      Tag: message name target:GitObject
      StatusCheckRollup: contexts:StatusCheckRollupContextConnection state
      StatusCheckRollupContextConnection: >-
        checkRunCount checkRunCountsByState:CheckRunStateCount statusContextCount
        statusContextCountsByState:StatusContextStateCount
      CheckRunStateCount StatusContextStateCount: count state
      StatusContext: context createdAt description isRequired state targetUrl
      CheckRun: >-
        checkSuite:CheckSuite completedAt conclusion databaseId detailsUrl id isRequired name startedAt status summary
        title
      CheckSuite: conclusion status workflowRun:WorkflowRun
      WorkflowRun: databaseId event url workflow:Workflow
      Workflow: name

      Mutation: >-
        createIssue:CreateIssuePayload updateIssue:UpdateIssuePayload closeIssue:CloseIssuePayload
        reopenIssue:ReopenIssuePayload deleteIssue:DeleteIssuePayload transferIssue:TransferIssuePayload
        pinIssue:PinIssuePayload unpinIssue:UnpinIssuePayload lockLockable:LockLockablePayload
        unlockLockable:UnlockLockablePayload updateIssueIssueType:UpdateIssueIssueTypePayload
        addSubIssue:AddSubIssuePayload removeSubIssue:RemoveSubIssuePayload addBlockedBy:AddBlockedByPayload
        removeBlockedBy:RemoveBlockedByPayload createLinkedBranch:CreateLinkedBranchPayload addComment:AddCommentPayload
        updateIssueComment:UpdateIssueCommentPayload deleteIssueComment:DeleteIssueCommentPayload
        addReaction:AddReactionPayload addLabelsToLabelable:AddLabelsToLabelablePayload
        removeLabelsFromLabelable:RemoveLabelsFromLabelablePayload
        replaceActorsForAssignable:ReplaceActorsForAssignablePayload createPullRequest:CreatePullRequestPayload
        updatePullRequest:UpdatePullRequestPayload closePullRequest:ClosePullRequestPayload
        reopenPullRequest:ReopenPullRequestPayload markPullRequestReadyForReview:MarkPullRequestReadyForReviewPayload
        convertPullRequestToDraft:ConvertPullRequestToDraftPayload requestReviews:RequestReviewsPayload
        requestReviewsByLogin:RequestReviewsByLoginPayload addPullRequestReview:AddPullRequestReviewPayload
        submitPullRequestReview:SubmitPullRequestReviewPayload
        addPullRequestReviewThread:AddPullRequestReviewThreadPayload
        addPullRequestReviewThreadReply:AddPullRequestReviewThreadReplyPayload
        updatePullRequestReviewComment:UpdatePullRequestReviewCommentPayload
        resolveReviewThread:ResolveReviewThreadPayload unresolveReviewThread:UnresolveReviewThreadPayload
        updatePullRequestBranch:UpdatePullRequestBranchPayload mergePullRequest:MergePullRequestPayload
        enablePullRequestAutoMerge:EnablePullRequestAutoMergePayload
        disablePullRequestAutoMerge:DisablePullRequestAutoMergePayload enqueuePullRequest:EnqueuePullRequestPayload
        revertPullRequest:RevertPullRequestPayload
      CreateIssuePayload UpdateIssuePayload CloseIssuePayload ReopenIssuePayload TransferIssuePayload: issue:Issue
      PinIssuePayload UnpinIssuePayload UpdateIssueIssueTypePayload CreateLinkedBranchPayload: issue:Issue
      AddSubIssuePayload RemoveSubIssuePayload: issue:Issue subIssue:Issue
      AddBlockedByPayload RemoveBlockedByPayload: blockingIssue:Issue issue:Issue
      DeleteIssuePayload: repository:Repository
      LockLockablePayload: lockedRecord:Lockable
      UnlockLockablePayload: unlockedRecord:Lockable
      CreateLinkedBranchPayload: linkedBranch:LinkedBranch
      AddCommentPayload: commentEdge:IssueCommentEdge subject:Node
      UpdateIssueCommentPayload: issueComment:IssueComment
      AddReactionPayload: reaction:Reaction
      AddLabelsToLabelablePayload RemoveLabelsFromLabelablePayload: labelable:Labelable
      ReplaceActorsForAssignablePayload: assignable:Assignable
      CreatePullRequestPayload UpdatePullRequestPayload ClosePullRequestPayload: pullRequest:PullRequest
      ReopenPullRequestPayload MarkPullRequestReadyForReviewPayload: pullRequest:PullRequest
      ConvertPullRequestToDraftPayload RequestReviewsPayload RequestReviewsByLoginPayload: pullRequest:PullRequest
      UpdatePullRequestBranchPayload MergePullRequestPayload RevertPullRequestPayload: pullRequest:PullRequest
      EnablePullRequestAutoMergePayload DisablePullRequestAutoMergePayload: pullRequest:PullRequest
      EnqueuePullRequestPayload: mergeQueueEntry:MergeQueueEntry
      RevertPullRequestPayload: revertPullRequest:PullRequest
      AddPullRequestReviewPayload SubmitPullRequestReviewPayload: pullRequestReview:PullRequestReview
      AddPullRequestReviewThreadPayload: thread:PullRequestReviewThread
      ResolveReviewThreadPayload UnresolveReviewThreadPayload: thread:PullRequestReviewThread
      AddPullRequestReviewThreadReplyPayload: comment:PullRequestReviewComment
      UpdatePullRequestReviewCommentPayload: pullRequestReviewComment:PullRequestReviewComment

    # Names and numbers. An agent can link any issue here, by writing "Closes other/repo#1", so titles are not among them.
    outside:
      Query: organization:Organization rateLimit:RateLimit user:User viewer:User
      RateLimit: cost limit nodeCount remaining resetAt used
      Node: id
      Actor RepositoryOwner User Organization Bot Mannequin: login url
      RepositoryOwner User Organization Bot Mannequin Team: id
      User Organization Team: databaseId name
      Organization: team:Team
      Team: combinedSlug organization:Organization slug
      Repository: id name nameWithOwner owner:RepositoryOwner url
      Issue PullRequest: id number repository:Repository url
      LinkedBranch: id ref:Ref
      Ref: id name repository:Repository
      Comparison: aheadBy behindBy status

    # The repository that this one is a fork of, as far as gh asks about it before most commands.
    upstream:
      Repository: >-
        databaseId defaultBranchRef:Ref@outside description hasIssuesEnabled hasWikiEnabled isPrivate sshUrl
        viewerPermission

    # What gh shows of an issue's relatives and projects. To make such a link takes the ids of both ends.
    linked:
      Issue: state title
      ProjectCard: column:ProjectColumn project:Project
      Project ProjectColumn: name
      ProjectV2Item: fieldValueByName:ProjectV2ItemFieldValue id project:ProjectV2
      ProjectV2ItemFieldSingleSelectValue: name optionId
      ProjectV2: closed id number resourcePath title url

  inputs:
    createIssue.input: body issueTemplate parentIssueId:ID repositoryId:ID title
    updateIssue.input: body id:ID state title
    createIssue.input updateIssue.input updatePullRequest.input: >-
      assigneeIds:ID@outside labelIds:ID milestoneId:ID projectIds:ID
    createIssue.input updateIssue.input updateIssueIssueType.input: issueTypeId:ID@outside
    closeIssue.input: duplicateIssueId:ID issueId:ID stateReason
    reopenIssue.input deleteIssue.input pinIssue.input unpinIssue.input updateIssueIssueType.input: issueId:ID
    transferIssue.input: createLabelsIfMissing issueId:ID repositoryId:ID
    lockLockable.input unlockLockable.input: lockableId:ID
    lockLockable.input: lockReason
    addSubIssue.input removeSubIssue.input: issueId:ID subIssueId:ID
    addSubIssue.input: replaceParent
    addBlockedBy.input removeBlockedBy.input: blockingIssueId:ID issueId:ID
    createLinkedBranch.input: issueId:ID name oid repositoryId:ID
    addComment.input: body subjectId:ID
    updateIssueComment.input: body id:ID
    deleteIssueComment.input: id:ID
    addReaction.input: content subjectId:ID
    addLabelsToLabelable.input removeLabelsFromLabelable.input: labelIds:ID labelableId:ID
    replaceActorsForAssignable.input: actorIds:ID@outside actorLogins assignableId:ID
    createPullRequest.input: >-
      baseRefName body draft headRefName headRepositoryId:ID maintainerCanModify repositoryId:ID title
    updatePullRequest.input: baseRefName body maintainerCanModify pullRequestId:ID state title
    closePullRequest.input reopenPullRequest.input disablePullRequestAutoMerge.input: pullRequestId:ID
    markPullRequestReadyForReview.input convertPullRequestToDraft.input: pullRequestId:ID
    requestReviews.input: botIds:ID@outside pullRequestId:ID teamIds:ID@outside union userIds:ID@outside
    requestReviewsByLogin.input: botLogins pullRequestId:ID teamSlugs union userLogins
    addPullRequestReview.input: body commitOID event pullRequestId:ID
    addPullRequestReview.input.comments: body path position
    addPullRequestReview.input.threads addPullRequestReviewThread.input: body line path side startLine startSide
    addPullRequestReviewThread.input: pullRequestId:ID pullRequestReviewId:ID subjectType
    submitPullRequestReview.input: body event pullRequestId:ID pullRequestReviewId:ID
    addPullRequestReviewThreadReply.input: body pullRequestReviewId:ID pullRequestReviewThreadId:ID
    updatePullRequestReviewComment.input: body pullRequestReviewCommentId:ID
    resolveReviewThread.input unresolveReviewThread.input: threadId:ID
    updatePullRequestBranch.input: expectedHeadOid pullRequestId:ID updateMethod
    mergePullRequest.input enablePullRequestAutoMerge.input: >-
      authorEmail commitBody commitHeadline expectedHeadOid mergeMethod pullRequestId:ID
    enqueuePullRequest.input: expectedHeadOid jump pullRequestId:ID
    revertPullRequest.input: body draft pullRequestId:ID title

  # With `owner:branch`, the commits of a fork would become readable here. A backslash could spell the colon.
  forbidden: { createPullRequest.input.headRefName: ':\' }

  lookup: nodes
  nodes:
    Repository: { target: { owner: owner.login, repo: name }, name: "{nameWithOwner}" }
    Issue:
      target: &its_repository { owner: repository.owner.login, repo: repository.name }
      name: &by_number "{repository.nameWithOwner}#{number}"
      facts: [title]
    PullRequest: { target: *its_repository, name: *by_number, facts: [title, baseRefName, headRefName] }
    IssueComment: &a_comment_node { target: *its_repository, name: "{url}", facts: [author.login, body] }
    PullRequestReview: *a_comment_node
    PullRequestReviewComment: *a_comment_node
    PullRequestReviewThread:
      target: *its_repository
      name: "{repository.nameWithOwner}#{pullRequest.number}:{path}"
    Label: { target: *its_repository, name: "{name}", facts: [repository.nameWithOwner] }
    Milestone: { target: *its_repository, name: "{title}", facts: [repository.nameWithOwner] }
    User: { name: "@{login}" }
    Bot: { name: "@{login}" }
    Team: { name: "@{combinedSlug}" }
