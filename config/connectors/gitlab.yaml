# GitLab's REST API v4 and git, on gitlab.com or on the host that the credential names.
#
# There is nothing for tokens, keys, variables, hooks, members or settings.
schema: 1
id: gitlab
name: GitLab
description: Projects, files, issues, merge requests and pipelines in GitLab.
category: development
hosts: ["{host}"]
auth:
  type: bearer
  fields:
    - { key: host, type: text, label: GitLab host, default: gitlab.com, env: GITLAB_HOST }
    - { key: token, type: secret, label: Access token, env: GITLAB_TOKEN, also_env: [GITLAB_PRIVATE_TOKEN] }
  # A token for git alone gets a 403.
  verify: { url: "https://{host}/api/v4/user", refused: [401], account: [/username] }
  consent:
    authorize_url: https://gitlab.com/oauth/authorize
    token_url: https://gitlab.com/oauth/token
    device_url: https://gitlab.com/oauth/authorize_device
    client_auth: body
    fields: { host: gitlab.com }
secret_fields: [runners_token]
targets:
  project: { value: "{project}", ignore_case: true, pattern: '^([0-9]+|[\w.-]+(/[\w.-]+)+)$' }
scope_includes:
  api: [read_api, write_repository]
  read_api: [read_user]
  write_repository: [read_repository]
opt_in:
  quick_actions:
    description: GitLab runs a line such as `/merge` or `/move` as a command, whatever tools and projects are granted.
    # GitLab drops carriage returns first. `/usr/bin` and `// a comment` are no commands.
    unless:
      properties:
        description: &no_command { not: { type: string, pattern: '(^|[\r\n])\s*/\r*[^\s/*][^\s/]*(\s|$)' } }
        body: *no_command

tools:
  - name: get_user
    summary: Read who the connected user is
    description: Get the connected user.
    <<: &read { method: GET, kind: read, scopes: [read_api] }
    scopes: [read_user]
    targets: none
    url: "https://{host}/api/v4/user"
    example: &a_user { id: 1, username: ada, name: Ada }

  - name: list_projects
    summary: List the projects[ that match {search}]
    description: List or search projects. Without `membership`, all public ones are included.
    <<: &list { method: GET, kind: list, scopes: [read_api], paging: { argument: page, next: link } }
    url: "https://{host}/api/v4/projects"
    input:
      type: object
      properties:
        <<: &ordered
          <<: &paging
            page: { type: integer, minimum: 1 }
            per_page: { type: integer, minimum: 1, maximum: 100, description: 20 if omitted. }
          search: &text { type: string }
          order_by: *text
          sort: &direction { type: string, enum: [asc, desc] }
        # In a query it is text, and Python clients write `True`.
        membership: &flag { enum: [true, false, "true", "false", "True", "False"] }
        owned: *flag
        archived: *flag
        simple: *flag
    example:
      - &a_project
        id: 42
        path_with_namespace: acme/web
        path: web
        namespace: { path: acme, full_path: acme }
        default_branch: main
        http_url_to_repo: https://gitlab.com/acme/web.git
        web_url: https://gitlab.com/acme/web
        issues_enabled: true
        merge_requests_enabled: true

  - name: get_project
    summary: Read the project {project}
    description: Get a project's details, such as its default branch.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}"
    input:
      type: object
      properties:
        project: &project
          type: string
          description: Its whole path, or its id.
          pattern: '^[\w.-]+(/[\w.-]+)*$'
          examples: [acme/web]
          audit: true
        license: *flag
        with_custom_attributes: *flag
      required: [project]
    example: *a_project

  - name: list_members
    summary: List the members of {project}
    description: List a project's members, with the ids that assignees and reviewers are given by.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/members/all"
    input: { type: object, properties: { <<: *paging, project: *project, query: *text }, required: [project] }
    example: [*a_user]

  - name: list_labels
    summary: List the labels of {project}
    description: List a project's labels.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/labels"
    input: { type: object, properties: { <<: *paging, project: *project, search: *text, with_counts: *flag }, required: [project] }
    example: [{ id: 1, name: bug }]

  - name: search_project
    summary: Search the {scope} of {project} for {search}
    description: Search one project's code (`blobs`), commits, issues or other things.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/search"
    input:
      type: object
      properties:
        <<: *paging
        project: *project
        scope: { type: string, enum: [blobs, commits, issues, merge_requests, notes, wiki_blobs] }
        search: *text
        ref: &ref { type: string, description: "A branch, tag or commit.", examples: [main], audit: true }
      required: [project, scope, search]
    example: [{ path: README.md, startline: 1, data: hello }]

  # The repository

  - name: git_fetch
    description: Clone or fetch a repository with git.
    <<: &git
      method: POST
      url: "https://{host}/{project}.git"
      basic_user: oauth2
      input: { type: object, properties: { project: *project }, required: [project] }
      params: { project: { segments: true } }
    scopes: [read_repository]
    git: fetch

  - name: git_push
    description: Push to a repository with git, which can also overwrite and delete branches and tags.
    <<: *git
    scopes: [write_repository]
    git: push
    routine: { protected_paths: [.gitlab-ci.yml, .gitlab] }

  - name: list_files
    summary: List the files of {project}[ in {path}]
    description: List a folder's files and folders.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/repository/tree"
    input: { type: object, properties: { <<: *paging, project: *project, path: *text, ref: *ref, recursive: *flag }, required: [project] }
    example: [{ path: README.md, type: blob }]

  - name: get_file
    summary: Read {path} of {project} at {ref}
    description: Get a file's last commit, and its content in base64.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/repository/files/{path}"
    input:
      type: object
      properties: &file { project: *project, path: { type: string, examples: [docs/intro.md], audit: true }, ref: *ref }
      required: [project, path, ref]
    example: { file_path: docs/intro.md, encoding: base64, content: aGVsbG8K, last_commit_id: &sha 6104942438c14ec7bd21c6cd5bd995272b3faff6 }

  - name: get_raw_file
    summary: Read {path} of {project}[ at {ref}]
    description: Read a file. The response is the file itself, not JSON.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/repository/files/{path}/raw"
    input: { type: object, properties: *file, required: [project, path] }
    example: "hello\n"

  - name: list_branches
    summary: List the branches of {project}
    description: List a project's branches.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/repository/branches"
    input: { type: object, properties: { <<: *paging, project: *project, search: *text }, required: [project] }
    example: [&a_branch { name: main, default: true, commit: &a_commit { id: *sha, title: Update the docs } }]

  - name: create_branch
    summary: Create the branch {branch} in {project} at {ref}
    description: Create a branch.
    <<: &write { method: POST, kind: write, scopes: [api] }
    url: "https://{host}/api/v4/projects/{project}/repository/branches"
    input:
      type: object
      properties: { project: *project, branch: &branch { type: string, examples: [fix-link], audit: true }, ref: *ref }
      required: [project, branch, ref]
    # A fork's commit can be reached by its SHA, and a branch at it would run that commit's pipeline.
    routine:
      rule: a routine branch starts at the default branch, and has a name that no other ref could be taken for
      when: { properties: { branch: &plain_name { pattern: '^[\w./-]+$', not: { pattern: '^(refs|heads|tags)/|^HEAD$|^[0-9a-fA-F]{7,}$' } } } }
      checks: [{ tool: get_project, at: /default_branch, is: "{ref}" }]
    example: { <<: *a_branch, name: fix-link, default: false }

  - name: list_commits
    summary: List the commits of {project}[ on {ref_name}]
    description: List commits, newest first.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/repository/commits"
    input:
      type: object
      properties: { <<: *paging, project: *project, ref_name: *ref, path: *text, since: &time { type: string }, until: *time }
      required: [project]
    example: [*a_commit]

  - name: get_commit
    summary: Read the commit {sha} of {project}
    description: Get a commit's message and author.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/repository/commits/{sha}"
    input: { type: object, properties: { project: *project, sha: *ref }, required: [project, sha] }
    example: *a_commit

  - name: get_commit_diff
    summary: Read the changes of the commit {sha} of {project}
    description: Get the diff of each file that a commit changed.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/repository/commits/{sha}/diff"
    input: { type: object, properties: { <<: *paging, project: *project, sha: *ref }, required: [project, sha] }
    example: &diffs [{ old_path: README.md, new_path: README.md, diff: "@@ -1 +1 @@\n-helo\n+hello\n" }]

  - name: compare
    summary: Compare {from} and {to} in {project}
    description: Get the commits and diffs between two branches, tags or commits.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/repository/compare"
    input: { type: object, properties: { project: *project, from: *ref, to: *ref }, required: [project, from, to] }
    example: { commits: [*a_commit], diffs: *diffs }

  - name: create_commit
    summary: "Commit to {branch} of {project}: {commit_message}"
    description: Commit changes to one or more files, on a branch that exists.
    <<: *write
    url: "https://{host}/api/v4/projects/{project}/repository/commits"
    input:
      type: object
      properties:
        project: *project
        branch: *branch
        commit_message: { type: string, examples: [Update the docs] }
        actions:
          type: array
          items:
            type: object
            properties:
              action: { type: string, enum: [create, update, delete, move] }
              file_path: *text
              previous_path: *text
              content: *text
              encoding: { type: string, enum: [text, base64] }
              last_commit_id: *text
            required: [action, file_path]
            additionalProperties: false
          examples: [[{ action: update, file_path: docs/intro.md, content: "hello\n" }]]
      required: [project, branch, commit_message, actions]
    routine:
      rule: a routine commit is not on the default branch, and changes no file or folder at the top whose name starts with a dot
      when:
        properties:
          # GitLab may take `heads/main` or `HEAD` for the default branch.
          branch: *plain_name
          actions:
            items:
              properties:
                # No part of it is `.` or `..`, and its first does not start with a dot, as `.gitlab-ci.yml` does.
                file_path: &plain_path { pattern: '^[A-Za-z0-9_][^/\\]*(/\.?[^./\\][^/\\]*)*$' }
                previous_path: *plain_path
      checks: [{ tool: get_project, at: /default_branch, is_not: "{branch}" }]
    example: *a_commit

  # Issues

  - name: list_issues
    summary: List the issues of {project}
    description: List or search a project's issues.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/issues"
    input:
      type: object
      properties:
        <<: &filters
          <<: *ordered
          project: *project
          state: { type: string, enum: [opened, closed, merged, locked, all] }
          labels: { type: string, description: "Names, separated by commas." }
          milestone: *text
          in: { type: string, description: "Where `search` looks: `title`, `description` or both." }
          author_id: &id { type: integer }
          author_username: *text
          assignee_id: *id
          updated_after: *time
          created_after: *time
        assignee_username: *text
      required: [project]
    example:
      - &an_issue
        <<: &an_item { iid: 7, project_id: 42, state: opened, author: *a_user, created_at: &a_time "2027-01-31T09:00:00Z" }
        id: 700
        issue_type: issue
        title: Broken link

  - name: get_issue
    summary: Read {project}#{iid}
    description: Get an issue.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/issues/{iid}"
    input: &one
      type: object
      properties: &numbered
        project: *project
        iid: { type: integer, description: Its number within the project., minimum: 1, examples: [7], audit: true }
      required: [project, iid]
    example: *an_issue

  - name: create_issue
    summary: Open the issue {title} in {project}
    description: Open an issue.
    <<: *write
    url: "https://{host}/api/v4/projects/{project}/issues"
    input:
      type: object
      properties: &issue_fields
        <<: &shared_fields
          project: *project
          title: { type: string, examples: [Broken link] }
          description: { type: [string, "null"] }
          labels: &labels { type: [array, string], description: "Names, in a list or separated by commas.", items: *text }
          assignee_ids: &ids { type: array, items: *id }
          milestone_id: *id
        due_date: { type: string, description: Such as 2027-01-31. }
        confidential: { type: boolean }
      required: [project, title]
    # A reader's browser fetches an image from anywhere.
    routine: &no_images
      rule: &no_image_rule a routine text has no image
      when: { properties: { description: &no_image { not: { type: string, pattern: '!\[|[Ss][Rr][Cc]\w*\s*=' } } } }
    example: *an_issue

  - name: update_issue
    summary: { text: "Change {project}#{iid}[, {/title}][, to {state_event} it]", lookup: &issue_title { tool: get_issue } }
    description: Edit, label, assign, close or reopen an issue.
    <<: *write
    method: PUT
    url: "https://{host}/api/v4/projects/{project}/issues/{iid}"
    input:
      type: object
      properties:
        <<:
          - *issue_fields
          - *numbered
          - &changes { add_labels: *labels, remove_labels: *labels, state_event: { type: string, enum: [close, reopen] } }
      required: [project, iid]
    routine:
      rule: a routine edit adds no image, and does not make a confidential issue public
      when: { properties: { description: *no_image, confidential: { const: true } } }
    example: *an_issue

  - name: list_issue_comments
    summary: Read the comments on {project}#{iid}
    description: List an issue's comments and events.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/issues/{iid}/notes"
    input: &notes { type: object, properties: { <<: [*numbered, *paging], sort: *direction, order_by: *text }, required: [project, iid] }
    example: [&a_note { id: 900, body: Fixed., author: *a_user, created_at: *a_time }]

  - name: create_issue_comment
    summary: { text: "Comment on {project}#{iid}[, {/title}]", lookup: *issue_title }
    description: Comment on an issue. On a Service Desk ticket, GitLab emails it to the customer.
    <<: *write
    kind: send
    url: "https://{host}/api/v4/projects/{project}/issues/{iid}/notes"
    input: &note
      type: object
      properties: { <<: *numbered, body: &body { type: string, examples: [Fixed.] }, internal: { type: boolean } }
      required: [project, iid, body]
    routine:
      rule: a routine comment has no image, and is not on a Service Desk ticket
      when: &plain_body { properties: { body: *no_image } }
      checks: [{ tool: get_issue, at: /author/username, is_not: support-bot }]
    example: *a_note

  # Merge requests

  - name: list_merge_requests
    summary: List the merge requests of {project}
    description: List or search a project's merge requests.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/merge_requests"
    input:
      type: object
      properties: { <<: *filters, source_branch: *text, target_branch: *text, reviewer_username: *text }
      required: [project]
    example:
      - &a_merge_request
        <<: *an_item
        id: 800
        title: Mend the link
        source_branch: fix-link
        target_branch: main
        sha: *sha
        references: { full: acme/web!7 }
        user: { can_merge: true }

  - name: get_merge_request
    summary: Read {project}!{iid}
    description: Get a merge request, with its pipeline and whether it can be merged.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}"
    input:
      type: object
      properties: { <<: *numbered, include_diverged_commits_count: *flag, include_rebase_in_progress: *flag, render_html: *flag }
      required: [project, iid]
    example: *a_merge_request

  - name: list_merge_request_diffs
    summary: Read the changes of {project}!{iid}
    description: Get the diff of each file that a merge request changes.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/diffs"
    input: &pages_of_one { type: object, properties: { <<: [*numbered, *paging] }, required: [project, iid] }
    example: *diffs

  - name: list_merge_request_versions
    summary: List the versions of {project}!{iid}
    description: List a merge request's versions, one for each push, newest first.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/versions"
    input: *pages_of_one
    example: [&a_version { id: 110, head_commit_sha: *sha }]

  - name: get_merge_request_version
    summary: Read the changes of {project}!{iid}
    description: Get the commits and diffs of one version of a merge request.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/versions/{version}"
    input: { type: object, properties: { <<: *numbered, version: *id, unidiff: *flag }, required: [project, iid, version] }
    example: { <<: *a_version, diffs: *diffs }

  - name: get_merge_request_approvals
    summary: See who has approved {project}!{iid}
    description: Get who has approved a merge request.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/approvals"
    input: *one
    example: &approvals { iid: 7, approved_by: [{ user: *a_user }] }

  - name: get_merge_request_approval_rules
    summary: See whose approval {project}!{iid} needs
    description: Get a merge request's approval rules, and which of them are met.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/approval_state"
    input: *one
    example: { rules: [{ id: 1, name: Reviewers, approvals_required: 1, approved: true }] }

  - name: create_merge_request
    summary: Propose {title}, to merge {source_branch} into {target_branch} of {project}
    description: Open a merge request. Start its title with `Draft:` for a draft.
    <<: *write
    url: "https://{host}/api/v4/projects/{project}/merge_requests"
    input:
      type: object
      properties:
        <<: &merge_request_fields
          <<: *shared_fields
          target_branch: *ref
          reviewer_ids: *ids
          remove_source_branch: { type: boolean }
          squash: { type: boolean }
        source_branch: *branch
        target_project_id: { type: integer, description: "From a fork: the project to merge into." }
      required: [project, source_branch, target_branch, title]
    other_targets: { target_project_id: {} }
    routine: *no_images
    example: *a_merge_request

  - name: update_merge_request
    summary:
      text: "Change {project}!{iid}[, {/title}][, to {state_event} it][, to go into {target_branch}]"
      lookup: &merge_request_title { tool: get_merge_request }
    description: Edit, label, assign, close or reopen a merge request, or ask for its review.
    <<: *write
    method: PUT
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}"
    input: { type: object, properties: { <<: [*merge_request_fields, *numbered, *changes] }, required: [project, iid] }
    routine:
      rule: a routine edit adds no image, and does not set the target branch
      when: { properties: { description: *no_image, target_branch: false } }
    example: *a_merge_request

  - name: list_merge_request_comments
    summary: Read the comments on {project}!{iid}
    description: List a merge request's comments and events.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/notes"
    input: *notes
    example: [*a_note]

  - name: create_merge_request_comment
    summary: &commenting { text: "Comment on {project}!{iid}[, {/title}]", lookup: *merge_request_title }
    description: Comment on a merge request as a whole.
    <<: &comment { <<: *write, kind: send, routine: { rule: *no_image_rule, when: *plain_body } }
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/notes"
    input: *note
    example: *a_note

  - name: list_merge_request_threads
    summary: Read the threads of {project}!{iid}
    description: List a merge request's threads, with the lines that they are about.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/discussions"
    input: *notes
    example: [&a_thread { id: *sha, notes: [*a_note] }]

  - name: create_merge_request_thread
    summary: *commenting
    description: Start a thread, or with `position` comment on a line of the diff.
    <<: *comment
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/discussions"
    input:
      type: object
      properties:
        <<: *numbered
        body: *body
        position:
          type: object
          description: "`position_type: text`, `new_path`, `old_path`, `new_line`, and the merge request's `diff_refs`."
      required: [project, iid, body]
    example: *a_thread

  - name: reply_to_merge_request_thread
    summary: *commenting
    description: Reply in a thread.
    <<: *comment
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/discussions/{thread}/notes"
    input:
      type: object
      properties: { <<: *numbered, thread: { type: string, pattern: '^[0-9a-f]+$', examples: [*sha] }, body: *body }
      required: [project, iid, thread, body]
    example: *a_note

  - name: approve_merge_request
    summary: { text: "Approve {project}!{iid}[, {/title}]", lookup: *merge_request_title }
    description: Approve a merge request.
    <<: *write
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/approve"
    input:
      type: object
      properties: { <<: *numbered, sha: &head { type: string, description: Fail unless this is its last commit. } }
      required: [project, iid]
    example: *approvals

  - name: merge_merge_request
    summary: { text: "Merge {project}!{iid}[, {/title}, into {/target_branch}]", lookup: *merge_request_title }
    description: Merge a merge request, now or once its pipeline passes.
    <<: *write
    method: PUT
    url: "https://{host}/api/v4/projects/{project}/merge_requests/{iid}/merge"
    input:
      type: object
      properties:
        <<: *numbered
        sha: *head
        squash: { type: boolean }
        auto_merge: { type: boolean }
        should_remove_source_branch: { type: boolean }
        merge_commit_message: *text
        squash_commit_message: *text
      required: [project, iid]
    example: { <<: *a_merge_request, state: merged }

  # Pipelines. No write here is routine, since a job runs with the project's secrets.

  - name: list_pipelines
    summary: List the pipelines of {project}
    description: List pipelines, newest first.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/pipelines"
    input:
      type: object
      properties: { <<: *paging, project: *project, ref: *ref, sha: *text, status: *text, order_by: *text, sort: *direction }
      required: [project]
    example: [&a_pipeline { id: 300, ref: main, sha: *sha, status: failed, user: *a_user, created_at: *a_time }]

  - name: get_pipeline
    summary: Read the pipeline {pipeline} of {project}
    description: Get a pipeline and its status.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/pipelines/{pipeline}"
    input: &one_pipeline
      type: object
      properties: &pipeline { project: *project, pipeline: &recorded_id { type: integer, audit: true } }
      required: [project, pipeline]
    example: *a_pipeline

  - name: list_jobs
    summary: List the jobs of the pipeline {pipeline} of {project}
    description: List a pipeline's jobs.
    <<: *list
    url: "https://{host}/api/v4/projects/{project}/pipelines/{pipeline}/jobs"
    input: { type: object, properties: { <<: [*pipeline, *paging], scope: *text, include_retried: *flag }, required: [project, pipeline] }
    example: [&a_job { id: 301, name: test, stage: test, status: failed }]

  - name: get_job
    summary: Read the job {job} of {project}
    description: Get a job and its status.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/jobs/{job}"
    input: &one_job { type: object, properties: { project: *project, job: *recorded_id }, required: [project, job] }
    example: *a_job

  - name: get_job_log
    summary: Read the log of the job {job} of {project}
    description: Read a job's log, as text.
    <<: *read
    url: "https://{host}/api/v4/projects/{project}/jobs/{job}/trace"
    input: *one_job
    example: "1 test failed\n"

  - name: retry_job
    summary: Run the job {job} of {project} again
    description: Run a job again.
    <<: *write
    url: "https://{host}/api/v4/projects/{project}/jobs/{job}/retry"
    input: *one_job
    example: *a_job

  - name: retry_pipeline
    summary: { text: "Run the failed jobs of the pipeline {pipeline}[ on {/ref}] of {project} again", lookup: { tool: get_pipeline } }
    description: Run a pipeline's failed jobs again.
    <<: *write
    url: "https://{host}/api/v4/projects/{project}/pipelines/{pipeline}/retry"
    input: *one_pipeline
    example: *a_pipeline

  - name: cancel_pipeline
    summary: { text: "Cancel the pipeline {pipeline}[ on {/ref}] of {project}", lookup: { tool: get_pipeline } }
    description: Stop a pipeline's jobs.
    <<: *write
    url: "https://{host}/api/v4/projects/{project}/pipelines/{pipeline}/cancel"
    input: *one_pipeline
    example: { <<: *a_pipeline, status: canceled }
