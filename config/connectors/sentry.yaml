# Sentry's web API. Nothing here returns a project's settings, which hold its keys.
schema: 1
id: sentry
name: Sentry
description: Errors, their stack traces and releases in Sentry.
category: development
hosts: ["{host}"]
auth:
  type: bearer
  fields:
    - { key: host, type: text, label: Sentry host, default: sentry.io, env: SENTRY_HOST }
    - { key: token, type: secret, label: Auth token, env: SENTRY_AUTH_TOKEN }
  # A token without `org:read` gets a 403.
  verify: { url: "https://{host}/api/0/organizations/", refused: [401] }
  consent:
    authorize_url: https://sentry.io/oauth/authorize/
    token_url: https://sentry.io/oauth/token/
    scopes: ["org:read"]
    client_auth: body
    fields: { host: sentry.io }
# A slug has a lower-case letter and an issue's id has none, so one cannot pass for the other.
targets:
  project: { value: "{project}", pattern: &slug '^[0-9_-]*[a-z][a-z0-9_-]*$' }
  issue: { value: "{issue_id}", pattern: &issue_id '^([0-9]+|[A-Z0-9_-]+-[A-Z0-9]+)$' }
scope_includes:
  "org:admin": ["org:write"]
  "org:write": ["org:read"]
  "project:admin": ["project:write"]
  "project:write": ["project:read"]
  "event:admin": ["event:write"]
  "event:write": ["event:read"]

tools:
  - name: list_organizations
    summary: List the organizations
    description: List the organizations that the token reaches, with their slugs.
    <<: &list { method: GET, kind: list, scopes: ["org:read"] }
    targets: none
    url: "https://{host}/api/0/organizations/"
    input:
      type: object
      properties: &paging
        cursor: { type: string, description: "From the `Link` header. `0:100:0` skips the first 100 of most lists." }
    example: [{ id: "1", slug: acme, name: Acme }]

  - name: list_projects
    summary: List the projects of {organization}
    description: List an organization's projects, with their slugs.
    <<: *list
    url: "https://{host}/api/0/organizations/{organization}/projects/"
    input:
      type: object
      properties: &in_organization
        <<: *paging
        organization: &organization { type: string, pattern: '^[a-z0-9_-]+$', examples: [acme], audit: true }
      required: [organization]
    example: [{ id: "2", slug: web, platform: javascript }]

  # A search for an id finds it in any project, so the argument is not `project`, which would count as a target.
  - name: search_issues
    summary: Search the issues of {organization}[ for {query}]
    description: Search the issues of all projects.
    <<: &events { method: GET, kind: list, scopes: ["event:read"] }
    url: "https://{host}/api/0/organizations/{organization}/issues/"
    input:
      type: object
      properties:
        <<: &across
          <<: *in_organization
          projects: { type: array, description: "Ids, or -1 for all.", items: { type: string } }
          environment: &environment { type: array, items: { type: string } }
          query: &query { type: string, description: "In Sentry's search syntax, such as `is:unresolved level:error`." }
        statsPeriod: &period { type: string, description: "How far back, such as `24h` or `14d`." }
        start: &time { type: string, description: "A time such as 2027-01-31T09:00:00Z." }
        end: *time
        sort: { type: string, enum: [date, freq, new, trends, user] }
        limit: &limit { type: integer, minimum: 1, maximum: 100 }
      required: [organization]
    params: &across_params { projects: { name: project } }
    example: &issues [&an_issue { id: "4711", shortId: WEB-1A, title: "TypeError: x is undefined", status: unresolved, count: "12" }]

  - name: list_issues
    summary: List the issues of {organization}/{project}
    description: List one project's issues. Without `query`, the unresolved ones.
    <<: *events
    url: "https://{host}/api/0/projects/{organization}/{project}/issues/"
    input:
      type: object
      properties:
        <<: *in_organization
        project: &project { type: string, description: Its slug., pattern: *slug, examples: [web], audit: true }
        query: *query
        statsPeriod: *period
      required: [organization, project]
    example: *issues

  - name: get_issue
    summary: Read the issue {issue_id} of {organization}
    description: Get an issue, with how often it happens and to how many users.
    <<: *events
    kind: read
    url: "https://{host}/api/0/organizations/{organization}/issues/{issue_id}/"
    input:
      type: object
      properties: &one_issue
        organization: *organization
        issue_id: &issue
          type: string
          description: Its number, or its short id such as `WEB-1A`.
          pattern: *issue_id
          examples: ["4711"]
          audit: true
        environment: *environment
      required: [organization, issue_id]
    example: *an_issue

  - name: list_issue_events
    summary: List the events of the issue {issue_id} of {organization}
    description: List the times that an issue happened.
    <<: *events
    url: "https://{host}/api/0/organizations/{organization}/issues/{issue_id}/events/"
    input:
      type: object
      properties:
        <<: [*one_issue, *paging]
        statsPeriod: *period
        start: *time
        end: *time
        full: { type: boolean, description: With stack traces. }
      required: [organization, issue_id]
    example: [&an_event { eventID: 9fac2ceed9344f2bbfdd1fdacb0ed9b1, title: "TypeError: x is undefined" }]

  - name: get_issue_event
    summary: Read an event of the issue {issue_id} of {organization}
    description: Get one event of an issue, with its stack trace and breadcrumbs.
    <<: *events
    kind: read
    url: "https://{host}/api/0/organizations/{organization}/issues/{issue_id}/events/{event_id}/"
    input:
      type: object
      properties:
        <<: *one_issue
        event_id: { type: string, pattern: '^(latest|oldest|recommended|[0-9a-f]{32})$', default: latest }
      required: [organization, issue_id]
    example: *an_event

  - name: get_issue_tag
    summary: Read the values of {key} in the issue {issue_id} of {organization}
    description: Get the most common values of a tag among an issue's events.
    <<: *events
    kind: read
    url: "https://{host}/api/0/organizations/{organization}/issues/{issue_id}/tags/{key}/"
    input:
      type: object
      properties: { <<: *one_issue, key: { type: string, pattern: '^[\w.:-]+$', examples: [browser] } }
      required: [organization, issue_id, key]
    example: { key: browser, totalValues: 12, topValues: [{ value: Firefox, count: 9 }] }

  - name: get_event
    summary: Read the event {event_id} of {organization}/{project}
    description: Get an event by its id.
    method: GET
    kind: read
    scopes: ["project:read"]
    url: "https://{host}/api/0/projects/{organization}/{project}/events/{event_id}/"
    input:
      type: object
      properties:
        organization: *organization
        project: *project
        event_id: { type: string, pattern: '^[0-9a-f]{32}$', examples: [9fac2ceed9344f2bbfdd1fdacb0ed9b1] }
      required: [organization, project, event_id]
    example: *an_event

  - name: query_events
    summary: Query the {dataset} of {organization}[ for {query}]
    description: Get a table of errors, logs or spans, or of counts of them.
    <<: *list
    url: "https://{host}/api/0/organizations/{organization}/events/"
    input:
      type: object
      properties:
        <<: *across
        dataset: { type: string, enum: [errors, logs, spans] }
        field: { type: array, description: The columns., items: { type: string }, examples: [[title, "count()"]] }
        statsPeriod: *period
        start: *time
        end: *time
        sort: { type: string, description: "A column, with `-` before it for the greatest first." }
        per_page: *limit
      required: [organization, dataset, field]
    params: *across_params
    example: { data: [{ title: "TypeError: x is undefined", "count()": 12 }], meta: {} }

  - name: list_releases
    summary: List the releases of {organization}
    description: List releases, newest first.
    <<: *list
    scopes: ["project:read"]
    url: "https://{host}/api/0/organizations/{organization}/releases/"
    input:
      type: object
      properties: { <<: *in_organization, query: { type: string, description: The start of a version. } }
      required: [organization]
    example: [{ version: web@1.4.0, newGroups: 1 }]

  # It takes neither `isPublic`, which publishes the issue, nor `discard` or `merge`.
  - name: update_issue
    summary:
      text: "Change the issue {issue_id}[, {/title},] of {organization}[ to {status}][, assigning it to {assignedTo}]"
      lookup: { tool: get_issue }
    description: Resolve, archive, reopen, assign or prioritize an issue.
    method: PUT
    kind: write
    scopes: ["event:write"]
    routine: true
    url: "https://{host}/api/0/organizations/{organization}/issues/{issue_id}/"
    input:
      type: object
      properties:
        organization: *organization
        issue_id: *issue
        status: { type: string, enum: [resolved, resolvedInNextRelease, unresolved, ignored], audit: true }
        assignedTo: { type: string, description: "A member's email address, `user:ID` or `team:ID`. Empty for nobody." }
        priority: { type: string, enum: [low, medium, high] }
      required: [organization, issue_id]
    example: { <<: *an_issue, status: resolved }
