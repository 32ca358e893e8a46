# Jira Cloud's REST API, version 2, which takes plain text where version 3 takes a tree of nodes.
#
# An issue's key is two arguments, `project` and `number`, so that a target or a `where` on the project covers its issues.
schema: 1
id: jira
name: Jira
description: >-
  Issues, comments and projects in Jira Cloud. The issue ENG-12 is `project` ENG and `number` 12. Text is in Jira's wiki
  markup.
category: development
hosts: ["{site}.atlassian.net"]
auth:
  type: basic
  username: "{email}"
  password: "{token}"
  fields:
    - { key: site, type: text, label: Site (the name before .atlassian.net), env: JIRA_SITE }
    - { key: email, type: text, label: Email address, env: JIRA_EMAIL }
    - { key: token, type: secret, label: API token, env: JIRA_API_TOKEN }
  verify: { url: "https://{site}.atlassian.net/rest/api/2/myself", account: [/displayName, /emailAddress] }
targets:
  project: { value: "{project}", ignore_case: true, pattern: &project_key '^[A-Za-z][A-Za-z0-9_]*$' }

tools:
  - name: get_myself
    summary: Read who the connected user is
    description: Get the connected user.
    <<: &read { method: GET, kind: read, scopes: ["read:jira-work"] }
    scopes: ["read:jira-user"]
    targets: none
    url: "https://{site}.atlassian.net/rest/api/2/myself"
    example: &a_user
      self: https://acme.atlassian.net/rest/api/2/user?accountId=5b10a2844c20165700ede21g
      accountId: 5b10a2844c20165700ede21g
      displayName: Ada

  - name: get_server_info
    summary: Read the site's version
    description: Get the site's address and version. Client libraries ask for this first.
    <<: *read
    scopes: []
    targets: none
    url: "https://{site}.atlassian.net/rest/api/2/serverInfo"
    example: { baseUrl: "https://acme.atlassian.net", deploymentType: Cloud, versionNumbers: [1001, 0, 0] }

  - name: list_fields
    summary: List the site's fields
    description: List the fields that issues can have, with the ids of custom ones.
    <<: &list { method: GET, kind: list, scopes: ["read:jira-work"] }
    targets: none
    url: "https://{site}.atlassian.net/rest/api/2/field"
    example: [{ id: summary, name: Summary, custom: false, clauseNames: [summary] }]

  - name: find_users
    summary: Search the site's people for {query}
    description: Find people by name or email address, to get an `accountId`.
    <<: *list
    scopes: ["read:jira-user"]
    url: "https://{site}.atlassian.net/rest/api/2/user/search"
    input:
      type: object
      properties:
        <<: &paging
          startAt: { type: integer, description: How many to skip., minimum: 0 }
          maxResults: &limit { type: integer, minimum: 1 }
        query: { type: string, examples: [ada] }
        includeActive: &ignored { type: string, description: Client libraries add this. }
        includeInactive: *ignored
      required: [query]
    example: [*a_user]

  - name: list_projects
    summary: List the projects
    description: List or search the projects, with their keys.
    <<: *list
    url: "https://{site}.atlassian.net/rest/api/2/project/search"
    input: { type: object, properties: { <<: *paging, query: { type: string } } }
    example: { isLast: true, values: [&a_project { id: "10000", key: ENG, name: Engineering, projectTypeKey: software }] }

  - name: get_project
    summary: Read the project {project}
    description: Get a project, with its types of issue, components and versions.
    <<: *read
    url: "https://{site}.atlassian.net/rest/api/2/project/{project}"
    input:
      type: object
      properties:
        project: &project { type: string, description: Its key., pattern: *project_key, examples: [ENG], audit: true }
        expand: &expand { type: string }
      required: [project]
    example: { <<: *a_project, issueTypes: [{ id: "10001", name: Bug }] }

  - name: search_issues
    summary: Search all issues for {jql}
    description: Search the issues of all projects with JQL.
    <<: *list
    url: "https://{site}.atlassian.net/rest/api/2/search/jql"
    paging: &by_token { argument: nextPageToken, next: /nextPageToken, items: /issues }
    input:
      type: object
      properties:
        jql: { type: string, examples: [assignee = currentUser() ORDER BY updated DESC] }
        <<: &results
          fields: { type: array, items: { type: string }, default: [summary, status, assignee, issuetype, priority, updated] }
          maxResults: *limit
          nextPageToken: { type: string }
        expand: *expand
      required: [jql]
    example: &issues
      isLast: true
      issues: [&an_issue { id: "10012", key: ENG-12, fields: { summary: Broken link, project: *a_project } }]

  - name: list_issues
    summary: List the issues of {project}
    description: List one project's issues, last changed first.
    <<: *list
    url: "https://{site}.atlassian.net/rest/api/2/search/jql"
    paging: *by_token
    input:
      type: object
      properties:
        <<: *results
        project: *project
        # With no quote or backslash, a value cannot end its string in the query.
        status: &quotable { type: string, pattern: '^[^"\\\x00-\x1f]+$' }
        assignee: { <<: *quotable, description: An `accountId`. }
        label: *quotable
        text: { <<: *quotable, description: Words to search for. }
      required: [project]
    shape:
      jql: |
        def clause($start): if . == null then empty else "\($start) \"\(.)\"" end;
        [ (.project | clause("project =")), (.status | clause("status =")), (.assignee | clause("assignee =")),
          (.label | clause("labels =")), (.text | clause("text ~")) ]
        | join(" AND ") + " ORDER BY updated DESC"
      fields: .fields
      maxResults: .maxResults
      nextPageToken: .nextPageToken
    example: *issues

  - name: get_issue
    summary: Read {project}-{number}
    description: Get an issue.
    <<: *read
    url: "https://{site}.atlassian.net/rest/api/2/issue/{project}-{number}"
    input:
      type: object
      properties:
        <<: &issue
          project: *project
          number: { type: integer, minimum: 1, examples: [12], audit: true }
        fields: &field_names { type: string, description: "Such as `summary,status`. All if omitted." }
        expand: *expand
      required: [project, number]
    example: *an_issue

  - name: get_issue_by_id
    summary: Read the issue with the id {id}
    description: Get an issue by its numeric id, as client libraries do after a change.
    <<: *read
    url: "https://{site}.atlassian.net/rest/api/2/issue/{id}"
    input:
      type: object
      properties: { id: &id { type: integer, examples: [10012], audit: true }, fields: *field_names, expand: *expand }
      required: [id]
    example: *an_issue

  - name: create_issue
    summary: Open the issue {summary} in {project}
    description: Open an issue.
    <<: &write { method: POST, kind: write, scopes: ["write:jira-work"] }
    url: "https://{site}.atlassian.net/rest/api/2/issue"
    input:
      type: object
      properties:
        summary: { type: string, examples: [Broken link] }
        description: { type: [string, "null"] }
        issuetype: &named { type: object, description: By `name` or `id`., examples: [{ name: Bug }] }
        priority: *named
        labels: { type: array, items: { type: string } }
        assignee: { type: [object, "null"], description: By `accountId`. }
        duedate: { type: [string, "null"], description: Such as 2027-01-31. }
        components: &named_list { type: array, items: *named }
        fixVersions: *named_list
        parent: { type: object, description: "The epic or issue that it is a part of, by `key`." }
        project: *project
      required: [project, summary, issuetype]
    params:
      summary: { at: fields.summary }
      description: { at: fields.description }
      issuetype: { at: fields.issuetype }
      priority: { at: fields.priority }
      labels: { at: fields.labels }
      assignee: { at: fields.assignee }
      duedate: { at: fields.duedate }
      components: { at: fields.components }
      fixVersions: { at: fields.fixVersions }
      parent: { at: fields.parent }
      project: { at: fields.project.key }
    other_targets: { parent: {} }
    routine:
      rule: a routine issue has no image, and is not in a service project
      # A reader's browser fetches an image, which is written `!URL!`.
      when: { properties: { description: &no_image { not: { type: string, pattern: '![^!\n]*//' } } } }
      # A service project emails what happens to customers, whom the call does not name.
      checks: [{ tool: get_project, at: /projectTypeKey, is_not: service_desk }]
    example: &created { id: "10012", key: ENG-12 }

  - name: create_custom_issue
    summary: "Open the issue[ {fields.summary}] in the project[ {fields.project.key}][ {fields.project.id}]"
    description: Open an issue that has a field which create_issue lacks, or whose project is given by its id.
    <<: *write
    targets: unknown
    url: "https://{site}.atlassian.net/rest/api/2/issue"
    input:
      type: object
      properties:
        fields:
          type: object
          required: [project]
          # Beside an `id`, Jira ignores the `key` that a `where` has checked.
          properties: { project: { type: object, maxProperties: 1 } }
          # A request must be a call of only one of the two tools.
          not:
            propertyNames:
              enum: [project, summary, description, issuetype, priority, labels, assignee, duedate, components, fixVersions, parent]
            properties: { project: { required: [key], maxProperties: 1 } }
          examples: [{ project: { key: ENG }, summary: Broken link, issuetype: { name: Bug }, customfield_10016: 3 }]
      required: [fields]
    example: *created

  - name: update_issue
    summary: { text: "Change {project}-{number}[, {/fields/summary}]", lookup: &its_summary { tool: get_issue, args: { fields: summary } } }
    description: Change an issue's text, assignee, labels or other fields. For its status, use transition_issue.
    <<: *write
    method: PUT
    url: "https://{site}.atlassian.net/rest/api/2/issue/{project}-{number}"
    input:
      type: object
      properties: &changes
        <<: *issue
        fields:
          type: object
          description: New values, by field. For `parent`, use update_issue_by_id.
          propertyNames: &own_project { not: { enum: [project, parent, issuelinks] } }
          examples: [{ assignee: { accountId: 5b10a2844c20165700ede21g } }]
        update:
          type: object
          description: Additions and removals, by field.
          propertyNames: *own_project
          examples: [{ labels: [{ add: triaged }] }]
      required: [project, number]
    routine: &on_own_issue
      rule: a routine change sets only standard fields and no image, on an issue that has not moved and is not in a service project
      when:
        properties:
          fields:
            propertyNames: { enum: [summary, description, priority, labels, assignee, duedate, components, fixVersions, resolution] }
            properties: { description: *no_image }
          update: { propertyNames: { enum: [labels, components, fixVersions] } }
      checks: &still_here
        # The old key of an issue that has moved leads into its new project.
        - { <<: &its_project { tool: get_issue, args: { fields: project } }, at: /fields/project/key, is: "{project}" }
        - { <<: *its_project, at: /fields/project/projectTypeKey, is_not: service_desk }
    example: {}

  - name: update_issue_by_id
    summary:
      text: "Change the issue with the id {id}[, {/key}, {/fields/summary}]"
      lookup: { tool: get_issue_by_id, args: { fields: summary } }
    description: Change an issue by its numeric id, as client libraries do.
    <<: *write
    method: PUT
    url: "https://{site}.atlassian.net/rest/api/2/issue/{id}"
    input:
      type: object
      # An edit cannot move an issue, so a `project` in it would only satisfy a `where`.
      properties: { id: *id, fields: { type: object, propertyNames: { not: { const: project } } }, update: { type: object } }
      required: [id]
    example: {}

  - name: list_transitions
    summary: List the statuses that {project}-{number} can move to
    description: List the statuses that an issue can move to now, each with the id of its transition.
    <<: *list
    url: "https://{site}.atlassian.net/rest/api/2/issue/{project}-{number}/transitions"
    input: { type: object, properties: { <<: *issue, expand: *expand }, required: [project, number] }
    example: { transitions: [{ id: "31", name: Done }] }

  - name: transition_issue
    summary: { text: "Change the status of {project}-{number}[, {/fields/summary},] by the transition {transition}", lookup: *its_summary }
    description: Move an issue to another status.
    <<: *write
    url: "https://{site}.atlassian.net/rest/api/2/issue/{project}-{number}/transitions"
    input:
      type: object
      properties:
        <<: *changes
        transition: { type: [string, integer], description: An id from list_transitions., examples: ["31"], audit: true }
      required: [project, number, transition]
    params: { transition: { at: transition.id } }
    routine: *on_own_issue
    example: {}

  - name: list_comments
    summary: Read the comments on {project}-{number}
    description: List an issue's comments.
    <<: *list
    url: "https://{site}.atlassian.net/rest/api/2/issue/{project}-{number}/comment"
    input:
      type: object
      properties: { <<: [*issue, *paging], orderBy: { type: string, enum: [created, -created] }, expand: *expand }
      required: [project, number]
    example: { total: 1, comments: [&a_comment { id: "10100", body: Fixed., author: *a_user }] }

  - name: create_comment
    summary: { text: "Comment on {project}-{number}[, {/fields/summary}]", lookup: *its_summary }
    description: Comment on an issue. In a service project, the customer sees it.
    <<: *write
    kind: send
    url: "https://{site}.atlassian.net/rest/api/2/issue/{project}-{number}/comment"
    input: { type: object, properties: { <<: *issue, body: { type: string, examples: [Fixed.] } }, required: [project, number, body] }
    routine:
      rule: a routine comment has no image, and is on an issue that has not moved and is not in a service project
      when: { properties: { body: *no_image } }
      checks: *still_here
    example: *a_comment

  - name: log_work
    summary: Log {timeSpent} of work on {project}-{number}
    description: Record time spent on an issue.
    <<: *write
    url: "https://{site}.atlassian.net/rest/api/2/issue/{project}-{number}/worklog"
    input:
      type: object
      properties: { <<: *issue, timeSpent: { type: string, examples: [1h 30m] }, comment: { type: string } }
      required: [project, number, timeSpent]
    example: { id: "10200", timeSpent: 1h 30m }

  - name: list_link_types
    summary: List the types of link
    description: List the ways in which issues can be linked.
    <<: *list
    targets: none
    url: "https://{site}.atlassian.net/rest/api/2/issueLinkType"
    example: { issueLinkTypes: [{ id: "10000", name: Blocks, inward: is blocked by, outward: blocks }] }

  - name: link_issues
    summary: Link {inward} and {outward} as {type}
    description: Link two issues, which may be in different projects.
    <<: *write
    url: "https://{site}.atlassian.net/rest/api/2/issueLink"
    input:
      type: object
      properties:
        type: { type: string, description: A name from list_link_types., examples: [Blocks] }
        inward: &key { type: string, examples: [ENG-12], audit: true }
        outward: *key
        comment: { type: [object, "null"] }
      required: [type, inward, outward]
    params: { type: { at: type.name }, inward: { at: inwardIssue.key }, outward: { at: outwardIssue.key } }
    example: {}
