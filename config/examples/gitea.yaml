# yaml-language-server: $schema=../schemas/connector.json
#
# A small connector to copy: issues and git on a Gitea server. Replace gitea.example with your server's name throughout, list
# the file under `connectors` in the configuration, and run `keyhatch check`. docs/connectors/declaring.md
# has every key.
schema: 1
id: gitea
name: Gitea
description: Issues and repositories on the team's Gitea server.
category: development

# The only place that the credential goes. A server at a private address also needs `egress.allow_private`.
hosts: [gitea.example]

# What `--target gitea:acme/web` names.
targets:
  repository: { value: "{owner}/{repo}", ignore_case: true }

auth:
  type: header
  # What a credential holds. A `secret` field is scrubbed from every answer.
  fields: [{ key: token, label: Access token, type: secret, env: GITEA_TOKEN }]
  headers: { Authorization: "token {token}" }
  # The harmless request that `keyhatch credential verify` sends.
  verify: { method: GET, url: "https://gitea.example/api/v1/user" }

tools:
  - name: get_issue
    # A model chooses a tool by the first line of its description.
    description: Get an issue by its number.
    method: GET
    # Each {argument} fills one path segment.
    url: https://gitea.example/api/v1/repos/{owner}/{repo}/issues/{index}
    # A JSON Schema. An argument that it does not name is refused.
    input:
      type: object
      properties:
        # `audit` keeps the value in the call's record. The anchors let the other tools share these.
        owner: &owner { type: string, pattern: &name '^[^/]+$', audit: true, examples: [acme] }
        repo: &repo { type: string, pattern: *name, audit: true, examples: [web] }
        index: &index { type: integer, minimum: 1, description: The issue's number. }
      required: [owner, repo, index]
    # The answer in mock mode.
    example: &issue { number: 1, title: Login fails, state: open }

  - name: list_issues
    description: List a repository's issues, a page at a time.
    method: GET
    kind: list
    url: https://gitea.example/api/v1/repos/{owner}/{repo}/issues
    # A constant. Without it Gitea lists pull requests too.
    query: { type: issues }
    # With GET, arguments that are not in the path go to the query.
    input:
      type: object
      properties:
        owner: *owner
        repo: *repo
        state: { type: string, enum: [open, closed, all], default: open }
        labels: { type: array, items: { type: string }, description: Label names. }
        page: { type: integer, minimum: 1 }
        limit: { type: integer, minimum: 1, description: Issues a page. }
      required: [owner, repo]
    # labels=a,b in place of labels=a&labels=b
    params: { labels: { explode: false } }
    example: [*issue]

  - name: create_issue
    description: Open an issue.
    # A POST counts as a write, which is sent only on an autonomous grant.
    method: POST
    url: https://gitea.example/api/v1/repos/{owner}/{repo}/issues
    # With POST, arguments that are not in the path go to a JSON body.
    input:
      type: object
      properties:
        owner: *owner
        repo: *repo
        title: { type: string, minLength: 1, examples: [Login fails] }
        body: { type: string, description: Markdown. }
      required: [owner, repo, title]
    example: *issue

  - name: create_issue_comment
    description: Comment on an issue.
    method: POST
    url: https://gitea.example/api/v1/repos/{owner}/{repo}/issues/{index}/comments
    input:
      type: object
      properties:
        owner: *owner
        repo: *repo
        index: *index
        body: { type: string, minLength: 1, description: Markdown., examples: [Fixed on main.] }
      required: [owner, repo, index, body]
    example: { id: 1, body: Fixed on main. }

  # These two are used by git itself. `git: push` brings the argument `ref`, which a `where` can limit.
  - name: git_fetch
    description: Clone or fetch a repository with git.
    <<: &git
      method: POST
      url: https://gitea.example/{owner}/{repo}.git
      # The token goes as this user's password.
      basic_user: git
      input: { type: object, properties: { owner: *owner, repo: *repo }, required: [owner, repo] }
    git: fetch

  - name: git_push
    description: Push to a repository with git.
    <<: *git
    git: push
    # A push that adds to a branch other than the default one is routine, unless it changes these.
    routine: { protected_paths: [.gitea/workflows, .github/workflows] }
