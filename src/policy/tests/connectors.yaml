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
