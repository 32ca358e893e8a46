schema: 1
id: api
hosts: [api.example, git.example]
download_hosts: [files.example]
max_calls: 70
auth: { type: bearer }
opt_in:
  loud: { description: It notifies everyone., unless: { properties: { notify: { const: false } } } }
tools:
  - name: read
    method: GET
    url: https://api.example/repos/{repo}
    input: { properties: { repo: {}, state: { default: open } } }
  - { name: keys, method: GET, url: "https://api.example/repos/keys" }
  - name: write
    method: POST
    url: https://api.example/repos/{repo}/notes
    input: { properties: { repo: &text { type: string }, text: {}, notify: {} } }
  - { name: search, method: POST, kind: read, url: "https://api.example/search", input: { properties: { text: {} } } }
  - { name: ping, method: GET, kind: write, url: "https://api.example/ping" }
  - name: upload
    method: PUT
    url: https://api.example/repos/{repo}/file
    input: &file { properties: { repo: *text, data: *text } }
    body: &raw { type: raw, from: data }
  - { name: clone, method: POST, git: fetch, url: &git "https://git.example/{repo}.git", input: &repo { properties: { repo: *text } } }
  - { name: push, method: POST, git: push, url: *git, input: *repo }
  - { name: query, method: POST, graphql: query, url: "https://api.example/graphql" }
  - { name: socket, method: GET, websocket: true, url: "https://api.example/socket" }
---
schema: 1
id: app
hosts: [app.example]
auth: { type: github_app, api_url: "https://app.example" }
tools:
  - name: read
    method: GET
    url: https://app.example/{owner}/{repo}
    input: { properties: { owner: {}, repo: {}, ref: {} } }
  - { name: me, method: GET, url: "https://app.example/me" }
  - { name: query, method: POST, graphql: query, url: "https://app.example/graphql" }
---
schema: 1
id: bucket
hosts: [bucket.example]
auth: { type: aws_sigv4, service: s3, region: here }
tools:
  - { name: put, method: PUT, url: "https://bucket.example/o", input: { properties: { data: {} } }, body: { type: raw, from: data } }
---
schema: 1
id: queue
hosts: [queue.example]
auth: { type: aws_sigv4, service: sqs, region: here }
tools:
  - { name: put, method: PUT, url: "https://queue.example/o", input: { properties: { data: {} } }, body: { type: raw, from: data } }
---
schema: 1
id: wiki
kind: mcp
server_url: https://wiki.example/mcp
hosts: [wiki.example]
auth: { type: bearer }
---
schema: 1
id: typed
hosts: [typed.example]
tools:
  - name: put
    method: POST
    url: https://typed.example/{segment}/{path}
    params: { path: { segments: true } }
    input:
      properties:
        segment: { type: string }
        path: { type: string }
        text: { type: string }
        name: { type: string, pattern: '^[a-z][a-z0-9-]*$', minLength: 2, maxLength: 6 }
        mail: { type: string, pattern: '@' }
        room: { type: string, pattern: '^![a-z]+$' }
        ahead: { type: string, pattern: '^(?!x)' }
        state: { enum: [open, closed, 7] }
        count: { type: integer, minimum: 1, maximum: 100, not: { const: 13 } }
        flag: { type: boolean }
        tags: { type: array, minItems: 2, items: { $ref: "#/$defs/tag" } }
        either: { anyOf: [{ type: integer }, { allOf: [{ type: string }, { pattern: '^v' }] }, { type: "null" }] }
        tree: { $ref: "#/$defs/tree" }
        fields: { type: object }
      $defs:
        tag: { type: string, pattern: '^\w+$' }
        tree: { anyOf: [{ const: leaf }, { type: array, items: { $ref: "#/$defs/tree" } }] }
  - { name: list, method: GET, url: "https://typed.example/all", input: { properties: { state: { enum: [all] } } } }
---
schema: 1
id: forge
hosts: [forge.example]
download_hosts: [blobs.example]
timeout: 90s
secret_fields: [clone_token]
wider_accept: [html]
auth: { type: bearer }
id_paths: [{ prefix: /ids, stands_for: /repos/*/*, name: /full_name }]
targets:
  repository: { value: "{owner}/{repo}", ignore_case: true, pattern: '^[\w-]+/[\w.-]+$' }
search: { qualifier: repo, value: "{owner}/{repo}", wider: [org] }
graphql:
  entries:
    repository: { type: Repository, target: { owner: owner, repo: name } }
    nodes: { type: Node, ids: ids }
  views:
    within: { Repository: name, Node: id, Mutation: "close:Done lock:Done", Done: ok }
  inputs:
    close.input lock.input: id:ID other:ID by:ID@outside loudly
  lookup: nodes
  nodes:
    Issue: { target: { owner: owner, repo: repo }, name: "{title}" }
    User: { name: "@{login}" }
tools:
  - name: read
    method: GET
    url: https://forge.example/repos/{owner}/{repo}
    input: &repo { properties: &names { owner: &text { type: string }, repo: *text } }
  - { name: issues, method: GET, url: "https://forge.example/repos/{owner}/{repo}/issues", input: *repo }
  - { name: watch, method: GET, kind: write, url: "https://forge.example/repos/{owner}/{repo}/watch", input: *repo }
  - { name: me, method: GET, url: "https://forge.example/me", targets: none }
  - { name: rename, method: PUT, url: "https://forge.example/me", targets: none }
  - { name: feed, method: GET, url: "https://forge.example/feed/{page}", input: { properties: { page: *text } } }
  - { name: news, method: GET, url: "https://forge.example/news" }
  - { name: search, method: GET, url: "https://forge.example/search", targets: { search: q }, input: { properties: { q: *text } } }
  - name: comment
    method: POST
    url: https://forge.example/repos/{owner}/{repo}/comments
    input: { properties: { <<: *names, pin: {}, from: *text } }
    other_targets: { from: { unless: "{owner}/{repo}" } }
    routine: { rule: a routine comment is not pinned., when: { properties: { pin: { const: false } } } }
    summary: { text: "Comment on {/full_name}", lookup: { tool: read } }
  - name: commit
    method: PUT
    url: https://forge.example/repos/{owner}/{repo}/file
    input: { properties: { <<: *names, branch: *text, pin: {} } }
    routine:
      when: { properties: { pin: { const: false } } }
      checks: [{ tool: read, at: /default_branch, is_not: "{branch}" }]
  - { name: merge, method: POST, url: "https://forge.example/repos/{owner}/{repo}/merge", input: *repo }
  - name: readme
    method: GET
    url: https://forge.example/repos/{owner}/{repo}/readme
    input: *repo
    shape: { owner: .owner, repo: .repo }
  - { name: clone, method: POST, git: fetch, url: &git "https://forge.example/{owner}/{repo}.git", input: *repo }
  - { name: push, method: POST, git: push, url: *git, input: *repo, routine: { protected_paths: [ci] } }
  - { name: preview, method: POST, graphql: query, url: "https://forge.example/preview" }
  - { name: query, method: POST, graphql: query, url: &graphql "https://forge.example/graphql" }
  - name: close
    method: POST
    graphql: { mutation: close }
    url: *graphql
    routine: { when: { properties: { input: { properties: { loudly: { const: false } } } } } }
  - { name: lock, method: POST, graphql: { mutation: lock }, url: *graphql }
---
schema: 1
id: site
hosts: ["{name}.sites.example"]
download_hosts: ["{name}.cdn.example"]
auth:
  type: bearer
  fields: [{ key: name, type: text }, { key: token, type: secret }]
tools:
  - { name: read, method: GET, url: "https://{name}.sites.example/page" }
---
schema: 1
id: pay
hosts: [pay.example]
auth:
  type: oauth2
  token_url: https://pay.example/token
  verify: { url: "https://pay.example/me" }
tools:
  - name: charge
    method: POST
    url: https://pay.example/charges
    body: { type: form }
    input:
      properties: { amount: {}, to: {}, list: { type: array }, meta: { type: object } }
  - name: refund
    method: POST
    url: https://pay.example/refunds
    input:
      properties: { amount: {}, to: {}, list: { type: array }, meta: { type: object } }
---
schema: 1
id: notes
kind: mcp
server_url: https://notes.example/mcp
hosts: [notes.example]
auth: { type: bearer }
tool_kinds: { find: read }
---
schema: 1
id: model
hosts: [model.example]
targets:
  model: { value: "{name}" }
opt_in:
  betas: { description: It tries new things., unless: { properties: { beta: { const: known } } }, drop_items: [beta] }
tools:
  - name: ask
    method: GET
    url: https://model.example/ask
    input: { properties: { beta: { type: string }, name: {} } }
    params: { beta: { in: header } }
