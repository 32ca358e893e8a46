# Linear's GraphQL API, in two ways. The first tools each send one fixed document, so their arguments show their targets.
# The `graphql_` tools take a client's own document, as Linear's SDK sends. Linear has no query that tells what any id
# belongs to, so their targets cannot be told.
schema: 1
id: linear
name: Linear
description: Issues, comments, teams and projects in Linear.
category: development
hosts: [api.linear.app]
# Without it the server takes the GET of `verify` for a forged request from a browser.
headers: { Content-Type: application/json }
auth:
  type: header
  headers: { Authorization: "{token}" }
  fields: [{ key: token, label: API key, type: secret, env: LINEAR_API_KEY }]
  verify: { url: "https://api.linear.app/graphql?query=%7Bviewer%7Bid%7D%7D" }
  consent:
    authorize_url: https://linear.app/oauth/authorize
    token_url: https://api.linear.app/oauth/token
    scopes: [read]
    scope_separator: ","
    client_auth: body
targets:
  issue: { value: "{issue}", ignore_case: true, pattern: &issue_key '^[A-Za-z0-9]+-[0-9]+$' }
  team: { value: "{team_id}", pattern: &uuid '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' }
scope_includes:
  write: ["issues:create", "comments:create"]
# The SDK asks for it with every user.
secret_fields: [calendarHash]
opt_in:
  secrets:
    description: >-
      It lets a query read a webhook's secret or the user's other logins. Text that only has such a word in it can go
      in `variables`.
    unless:
      properties:
        query: { not: { pattern: '(^|[^A-Za-z_])(secret|availableUsers)([^A-Za-z_]|$)' } }

tools:
  - name: get_viewer
    summary: Read who the connected user is
    description: Get the connected user and their organization.
    <<: &read { method: POST, url: "https://api.linear.app/graphql", kind: read, scopes: [read] }
    targets: none
    body: { fields: { query: "query { viewer { id name email organization { name urlKey } } }" } }
    example: { data: { viewer: &a_user { id: &an_id 1a2b3c4d-0000-4000-8000-000000000001, name: Ada } } }

  - name: list_teams
    summary: List the teams
    description: List the teams, with their ids.
    <<: *read
    kind: list
    body: { fields: { query: "query { teams(first: 250) { nodes { id key name } } }" } }
    example: { data: { teams: { nodes: [&a_team { id: *an_id, key: ENG, name: Engineering }] } } }

  - name: get_team
    summary: Read the states, labels, members and projects of the team {team_id}
    description: Get a team's states, labels, members and projects, with the ids that the tools for issues take.
    <<: *read
    body:
      fields:
        query: >-
          query($id: String!) { team(id: $id) { id key name states { nodes { id name type } }
          labels(first: 250) { nodes { id name } } members(first: 250) { nodes { id name email } }
          projects { nodes { id name } } activeCycle { id number endsAt } } }
    input:
      type: object
      properties: { team_id: &team { type: string, description: From list_teams., pattern: *uuid, examples: [*an_id], audit: true } }
      required: [team_id]
    params: { team_id: { at: variables.id } }
    example: { data: { team: { <<: *a_team, states: { nodes: [{ id: *an_id, name: Todo, type: unstarted }] } } } }

  - name: list_issues
    summary: List the issues of the team {team_id}
    description: List a team's issues, last changed first. While `pageInfo.hasNextPage`, pass its `endCursor` as `after`.
    <<: *read
    kind: list
    body:
      fields:
        query: >-
          query($id: String!, $filter: IssueFilter, $first: Int, $after: String) { team(id: $id) {
          issues(filter: $filter, first: $first, after: $after, orderBy: updatedAt) {
          nodes { identifier title priority updatedAt url state { name } assignee { name } }
          pageInfo { hasNextPage endCursor } } } }
    input:
      type: object
      properties:
        <<: &paging
          first: { type: integer, minimum: 1, maximum: 250 }
          after: { type: string }
        team_id: *team
        state: { type: string, description: A state's name. }
        assignee: { type: string, description: An email address. }
        label: { type: string, description: A label's name. }
        title: { type: string, description: Text that the title has. }
      required: [team_id]
    params:
      <<: &paging_params { first: { at: variables.first }, after: { at: variables.after } }
      team_id: { at: variables.id }
      state: { at: variables.filter.state.name.eqIgnoreCase }
      assignee: { at: variables.filter.assignee.email.eqIgnoreCase }
      label: { at: variables.filter.labels.some.name.eqIgnoreCase }
      title: { at: variables.filter.title.containsIgnoreCase }
    example:
      data:
        team:
          issues: &issues
            nodes: [&an_issue { identifier: ENG-12, title: Broken link, url: "https://linear.app/acme/issue/ENG-12" }]
            pageInfo: { hasNextPage: false, endCursor: null }

  - name: search_issues
    summary: Search all issues for {term}
    description: Search the issues of all teams.
    <<: *read
    kind: list
    body:
      fields:
        query: >-
          query($term: String!, $first: Int, $after: String) { searchIssues(term: $term, first: $first, after: $after) {
          nodes { identifier title url state { name } assignee { name } } pageInfo { hasNextPage endCursor } } }
    input: { type: object, properties: { <<: *paging, term: { type: string, examples: [login] } }, required: [term] }
    params: { <<: *paging_params, term: { at: variables.term } }
    example: { data: { searchIssues: *issues } }

  - name: get_issue
    summary: Read the issue {issue}
    description: Get an issue, with its comments and links.
    <<: *read
    body:
      fields:
        query: >-
          query($id: String!) { issue(id: $id) { id identifier title description priority estimate dueDate url branchName
          team { id key } state { id name } assignee { id name } labels { nodes { id name } } project { id name }
          parent { identifier } children { nodes { identifier } } attachments { nodes { title url } }
          comments(first: 100) { nodes { id body createdAt user { name } } } } }
    input:
      type: object
      properties: { issue: &issue { type: string, pattern: *issue_key, examples: [ENG-12], audit: true } }
      required: [issue]
    params: { issue: { at: variables.id } }
    example: { data: { issue: { <<: *an_issue, description: The link in the footer., assignee: *a_user } } }

  - name: create_issue
    summary: Open the issue {title} in the team {team_id}
    description: Open an issue.
    <<: &write { method: POST, url: "https://api.linear.app/graphql", kind: write, scopes: [write] }
    scopes: ["issues:create"]
    body:
      fields:
        query: "mutation($input: IssueCreateInput!) { issueCreate(input: $input) { success issue { identifier title url } } }"
    input:
      type: object
      properties:
        <<: &issue_fields
          title: { type: string, examples: [Broken link] }
          description: { type: string, description: In Markdown. }
          priority: { type: integer, description: "1 is urgent, 4 is low and 0 is none.", minimum: 0, maximum: 4 }
          estimate: { type: integer }
          due_date: { type: string, description: Such as 2027-01-31. }
          state_id: &id { type: string, description: From get_team., pattern: *uuid }
          assignee_id: *id
          label_ids: { type: array, description: All of its labels., items: *id }
          cycle_id: *id
          project_id: *id
          parent: { type: string, description: The issue that it is a part of., pattern: *issue_key }
        team_id: *team
      required: [team_id, title]
    params:
      <<: &issue_params
        title: { at: variables.input.title }
        description: { at: variables.input.description }
        priority: { at: variables.input.priority }
        estimate: { at: variables.input.estimate }
        due_date: { at: variables.input.dueDate }
        state_id: { at: variables.input.stateId }
        assignee_id: { at: variables.input.assigneeId }
        label_ids: { at: variables.input.labelIds }
        cycle_id: { at: variables.input.cycleId }
        project_id: { at: variables.input.projectId }
        parent: { at: variables.input.parentId }
      team_id: { at: variables.input.teamId }
    other_targets: &others { parent: {}, project_id: {} }
    # Linear fetches the images in Markdown.
    routine: &no_images
      rule: &no_image a routine text has no image
      when: { properties: { description: &text_alone { not: { pattern: '!\[|[Ss][Rr][Cc]\s*=' } } } }
    example: { data: { issueCreate: &changed { success: true, issue: *an_issue } } }

  - name: update_issue
    summary: Change the issue {issue}
    description: Change an issue's text, state, assignee or other fields.
    <<: *write
    body:
      fields:
        query: >-
          mutation($id: String!, $input: IssueUpdateInput!) { issueUpdate(id: $id, input: $input) {
          success issue { identifier title url } } }
    input:
      type: object
      properties: { <<: *issue_fields, issue: *issue }
      required: [issue]
      minProperties: 2
      examples: [{ issue: ENG-12, priority: 2 }]
    params: { <<: *issue_params, issue: { at: variables.id } }
    other_targets: *others
    routine: *no_images
    example: { data: { issueUpdate: *changed } }

  - name: create_comment
    summary: Comment on {issue}
    description: Comment on an issue.
    <<: *write
    kind: send
    scopes: ["comments:create"]
    body:
      fields: { query: "mutation($input: CommentCreateInput!) { commentCreate(input: $input) { success comment { id url } } }" }
    input:
      type: object
      properties: { issue: *issue, body: { type: string, description: In Markdown., examples: [Fixed.] } }
      required: [issue, body]
    params: { issue: { at: variables.input.issueId }, body: { at: variables.input.body } }
    routine: { rule: *no_image, when: { properties: { body: *text_alone } } }
    example: { data: { commentCreate: &commented { success: true, comment: { id: *an_id } } } }

  # A mutation that is not listed is refused. `summary` sees its arguments.

  - name: graphql_query
    summary: Run a query, which can read anything in the workspace
    description: Run any GraphQL query.
    <<: *read
    graphql: query
    example: { data: {} }

  - name: graphql_create_issue
    summary: Open an issue[, {input.title},] in the team {input.teamId}
    description: Run the mutation `issueCreate`.
    <<: *write
    scopes: ["issues:create"]
    graphql: { mutation: issueCreate }
    example: { data: { issueCreate: *changed } }

  - name: graphql_update_issue
    summary: Change the issue {id}
    description: Run the mutation `issueUpdate`.
    <<: *write
    graphql: { mutation: issueUpdate }
    example: { data: { issueUpdate: *changed } }

  - name: graphql_archive_issue
    summary: Archive the issue {id}
    description: Run the mutation `issueArchive`.
    <<: *write
    kind: delete
    graphql: { mutation: issueArchive }
    example: { data: { issueArchive: { success: true } } }

  - name: graphql_create_comment
    summary: Post a comment[ on {input.issueId}]
    description: Run the mutation `commentCreate`.
    <<: *write
    kind: send
    scopes: ["comments:create"]
    graphql: { mutation: commentCreate }
    example: { data: { commentCreate: *commented } }

  - name: graphql_update_comment
    summary: Rewrite the comment {id}
    description: Run the mutation `commentUpdate`.
    <<: *write
    graphql: { mutation: commentUpdate }
    example: { data: { commentUpdate: *commented } }

  - name: graphql_link_url
    summary: Attach {url} to the issue {issueId}
    description: Run the mutation `attachmentLinkURL`.
    <<: *write
    graphql: { mutation: attachmentLinkURL }
    example: { data: { attachmentLinkURL: { success: true } } }

  - name: graphql_relate_issues
    summary: Mark the issue {input.issueId} as {input.type} for {input.relatedIssueId}
    description: Run the mutation `issueRelationCreate`.
    <<: *write
    graphql: { mutation: issueRelationCreate }
    example: { data: { issueRelationCreate: { success: true } } }
