# GitHub: its REST API, its GraphQL API, its downloads and git.
#
# tests/it/github/description.rs checks every REST tool against GitHub's OpenAPI description, and prints the line for
# each parameter that one lacks.
#
# Scopes are those of classic tokens. `repo` is the narrowest that reaches private repositories; on public ones reads
# need none and most writes only `public_repo`. Changing a file under .github/workflows also needs `workflow`.
#
# Anchors are defined where they are first used. Those that end in `_ids` name the arguments that a record keeps.
schema: 1
id: github
name: GitHub
description: >-
  Repositories, files, issues, pull requests, releases, search and Actions on github.com. Lists come in pages: raise
  `page` until one is short.
category: development
hosts: [api.github.com, github.com, uploads.github.com, codeload.github.com, raw.githubusercontent.com]
# Where logs, artifacts, release assets and LFS objects are kept. The storage accounts are named one by one: anyone can
# own a name under blob.core.windows.net.
download_hosts: [
    "*.actions.githubusercontent.com", release-assets.githubusercontent.com, objects.githubusercontent.com,
    github-cloud.githubusercontent.com, github-cloud.s3.amazonaws.com, lfs.github.com,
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
    productionresultssa30.blob.core.windows.net, productionresultssa31.blob.core.windows.net,
    productionresultssa32.blob.core.windows.net, productionresultssa33.blob.core.windows.net,
    productionresultssa34.blob.core.windows.net, productionresultssa35.blob.core.windows.net,
    productionresultssa36.blob.core.windows.net, productionresultssa37.blob.core.windows.net,
    productionresultssa38.blob.core.windows.net, productionresultssa39.blob.core.windows.net,
    productionresultssa40.blob.core.windows.net, productionresultssa41.blob.core.windows.net,
    productionresultssa42.blob.core.windows.net, productionresultssa43.blob.core.windows.net,
    productionresultssa44.blob.core.windows.net, productionresultssa45.blob.core.windows.net,
    productionresultssa46.blob.core.windows.net, productionresultssa47.blob.core.windows.net,
    productionresultssa48.blob.core.windows.net, productionresultssa49.blob.core.windows.net,
    productionresultssa100.blob.core.windows.net, productionresultssa101.blob.core.windows.net,
    productionresultssa102.blob.core.windows.net, productionresultssa103.blob.core.windows.net,
    productionresultssa104.blob.core.windows.net, productionresultssa105.blob.core.windows.net,
    productionresultssa106.blob.core.windows.net, productionresultssa107.blob.core.windows.net,
    productionresultssa108.blob.core.windows.net, productionresultssa109.blob.core.windows.net,
    productionresultssa110.blob.core.windows.net, productionresultssa111.blob.core.windows.net,
    productionresultssa112.blob.core.windows.net, productionresultssa113.blob.core.windows.net,
    productionresultssa114.blob.core.windows.net, productionresultssa115.blob.core.windows.net,
    productionresultssa116.blob.core.windows.net, productionresultssa117.blob.core.windows.net,
    productionresultssa118.blob.core.windows.net, productionresultssa119.blob.core.windows.net,
    productionresultssa120.blob.core.windows.net, productionresultssa121.blob.core.windows.net,
    productionresultssa122.blob.core.windows.net, productionresultssa123.blob.core.windows.net,
    productionresultssa124.blob.core.windows.net, productionresultssa125.blob.core.windows.net,
    productionresultssa126.blob.core.windows.net, productionresultssa127.blob.core.windows.net,
    productionresultssa128.blob.core.windows.net, productionresultssa129.blob.core.windows.net,
    productionresultssa130.blob.core.windows.net, productionresultssa131.blob.core.windows.net,
    productionresultssa132.blob.core.windows.net, productionresultssa133.blob.core.windows.net,
    productionresultssa134.blob.core.windows.net, productionresultssa135.blob.core.windows.net,
    productionresultssa136.blob.core.windows.net, productionresultssa137.blob.core.windows.net,
    productionresultssa138.blob.core.windows.net, productionresultssa139.blob.core.windows.net,
    productionresultssa140.blob.core.windows.net, productionresultssa141.blob.core.windows.net,
    productionresultssa142.blob.core.windows.net, productionresultssa143.blob.core.windows.net,
    productionresultssa144.blob.core.windows.net, productionresultssa145.blob.core.windows.net,
    productionresultssa146.blob.core.windows.net, productionresultssa147.blob.core.windows.net,
    productionresultssa148.blob.core.windows.net, productionresultssa149.blob.core.windows.net,
    productionresultssa150.blob.core.windows.net, productionresultssa151.blob.core.windows.net,
    productionresultssa152.blob.core.windows.net, productionresultssa153.blob.core.windows.net,
    productionresultssa154.blob.core.windows.net, productionresultssa155.blob.core.windows.net,
    productionresultssa156.blob.core.windows.net, productionresultssa157.blob.core.windows.net,
    productionresultssa158.blob.core.windows.net, productionresultssa159.blob.core.windows.net,
    productionresultssa160.blob.core.windows.net, productionresultssa161.blob.core.windows.net,
    productionresultssa162.blob.core.windows.net, productionresultssa163.blob.core.windows.net,
    productionresultssa164.blob.core.windows.net, productionresultssa165.blob.core.windows.net,
    productionresultssa166.blob.core.windows.net, productionresultssa167.blob.core.windows.net,
    productionresultssa168.blob.core.windows.net, productionresultssa169.blob.core.windows.net,
    productionresultssa170.blob.core.windows.net, productionresultssa171.blob.core.windows.net,
    productionresultssa172.blob.core.windows.net, productionresultssa173.blob.core.windows.net,
    productionresultssa174.blob.core.windows.net, productionresultssa175.blob.core.windows.net,
    productionresultssa176.blob.core.windows.net, productionresultssa177.blob.core.windows.net,
    productionresultssa178.blob.core.windows.net, productionresultssa179.blob.core.windows.net,
    productionresultssa180.blob.core.windows.net, productionresultssa181.blob.core.windows.net,
    productionresultssa182.blob.core.windows.net, productionresultssa183.blob.core.windows.net,
    productionresultssa184.blob.core.windows.net, productionresultssa185.blob.core.windows.net,
    productionresultssa186.blob.core.windows.net, productionresultssa187.blob.core.windows.net,
    productionresultssa188.blob.core.windows.net, productionresultssa189.blob.core.windows.net,
    productionresultssa190.blob.core.windows.net, productionresultssa191.blob.core.windows.net,
    productionresultssa192.blob.core.windows.net, productionresultssa193.blob.core.windows.net,
    productionresultssa194.blob.core.windows.net, productionresultssa195.blob.core.windows.net,
    productionresultssa196.blob.core.windows.net, productionresultssa197.blob.core.windows.net,
    productionresultssa198.blob.core.windows.net, productionresultssa199.blob.core.windows.net,
  ]
# A renamed repository redirects to its id, and the link to a next page names the id too.
id_paths:
  - { prefix: /repositories, stands_for: /repos/*/*, name: /full_name }
  - { prefix: /organizations, stands_for: /orgs/*, name: /login }
targets:
  repository: { value: "{owner}/{repo}", ignore_case: true, pattern: '^[\w-]+/[\w.-]+$' }
# These media types give rendered Markdown, in which GitHub resolves references to other repositories and their files.
wider_accept: [html, full, text]
secret_fields: [temp_clone_token, tempCloneToken]
headers: { Accept: application/vnd.github+json, X-GitHub-Api-Version: "2022-11-28" }
auth:
  type: bearer
  fields: [{ key: token, label: Access token, type: secret, required: true, env: GITHUB_TOKEN, also_env: [GH_TOKEN] }]
  # Not /user, which refuses the tokens of app installations and of Actions.
  verify: { method: GET, url: "https://api.github.com/rate_limit", refused: [401] }
  consent:
    authorize_url: https://github.com/login/oauth/authorize
    token_url: https://github.com/login/oauth/access_token
    device_url: https://github.com/login/device/code
    client_auth: body

tools:
  # Repositories

  - name: get_repository
    description: Get a repository's details, such as its default branch and visibility.
    <<: &read { method: GET, kind: read, scopes: [repo] }
    url: https://api.github.com/repos/{owner}/{repo}
    input: &repo_only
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
        affiliation: { type: string, description: "Such as `owner,collaborator,organization_member`." }
        type: { type: string, enum: [all, owner, public, private, member] }
        since: &since { type: string, description: "Only those changed since a time such as 2025-01-31T09:00:00Z." }
        before: &time { type: string, description: "A time such as 2025-01-31T09:00:00Z." }
    example: [*a_repo]

  - name: get_user
    description: Get the connected user. Fails with an app's installation token.
    <<: *read
    url: https://api.github.com/user
    targets: none
    example: { login: acme-bot, id: 1 }

  - name: get_rate_limit
    description: Get how many calls the account has left.
    <<: *read
    url: https://api.github.com/rate_limit
    targets: none
    example: { rate: { limit: 5000, remaining: 4999 } }

  - name: get_api_root
    description: Get the API's index of URLs. `gh auth status` reads the token's scopes from its headers.
    <<: *read
    url: https://api.github.com/
    targets: none
    example: { current_user_url: "https://api.github.com/user" }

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

  # Contents

  - name: get_content
    description: >-
      Get a folder's entries, or a file's blob `sha` and base64 content (up to 1 MB). To read a file use get_raw_file;
      for the top folder use list_top_folder.
    summary: "Read {path} of {owner}/{repo}[ at {ref}]"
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
    summary: "Read {path} of {owner}/{repo}[ at {ref}]"
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/contents/{path}
    headers: { Accept: application/vnd.github.raw+json }
    input: *content
    params: *content_ids
    example: "hello\n"

  - name: list_top_folder
    description: List the entries of a repository's top folder.
    <<: *list
    url: https://api.github.com/repos/{owner}/{repo}/contents
    input: &repo_at { type: object, properties: { <<: *repo, ref: *start }, required: [owner, repo] }
    params: &commit_ids { <<: *repo_ids, ref: { audit: true } }
    example: [{ type: file, path: README.md, sha: *blob }]

  - name: get_readme
    description: Get a repository's README, with its content in base64.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/readme
    input: *repo_at
    params: *commit_ids
    example: { path: README.md, encoding: base64, content: aGVsbG8K }

  - name: get_tree
    description: List the top folder of a branch, tag or commit, or all its paths. `truncated` marks a partial answer.
    <<: *list
    url: https://api.github.com/repos/{owner}/{repo}/git/trees/{tree_sha}
    input:
      type: object
      properties:
        <<: *repo
        tree_sha: &revision
          type: string
          description: A branch, a tag, or the SHA of a commit or tree.
          pattern: '^[^./][^/]*(/[^./][^/]*)*$'
          examples: [main]
        # GitHub takes any value for yes, even `false`.
        recursive: { type: string, enum: ["1", "true"], description: Give it to include subfolders. }
      required: [owner, repo, tree_sha]
    params: { <<: *repo_ids, tree_sha: *segments }
    example: { truncated: false, tree: [{ path: README.md, type: blob, sha: *blob, size: 6 }] }

  - name: create_or_update_file
    description: Commit one file's whole content. Replacing a file needs its present `sha`.
    summary: "Commit {path} to {owner}/{repo}[, on {branch}]"
    <<: &write { kind: write, scopes: [repo] }
    method: PUT
    url: https://api.github.com/repos/{owner}/{repo}/contents/{path}
    input:
      type: object
      properties:
        <<: *repo
        path: *path
        message: &message { type: string, description: The commit message., examples: [Update the docs] }
        content: { type: string, description: Encoded as base64., contentEncoding: base64, examples: [aGVsbG8K] }
        sha: &blob_sha { type: string, description: The file's blob SHA from get_content., examples: [*blob] }
        branch: &branch { type: string, description: An existing branch. The default branch if omitted. }
        author: &person
          type: object
          properties: { name: { type: string }, email: { type: string }, date: *time }
          required: [name, email]
        committer: *person
      required: [owner, repo, path, message, content]
    params: &file_ids { <<: *repo_ids, path: *segments, branch: { audit: true } }
    routine:
      rule: a routine commit names an existing `branch` other than the default, and changes no workflow
      when:
        required: [branch]
        properties:
          # As for a push: no name that could be taken for another ref, such as `heads/main`, or for a commit.
          branch: &plain_branch { not: { pattern: '(?i)^((refs|heads|tags)/|(head|[0-9a-f]{40}|[0-9a-f]{64})$)' } }
          path:
            # No escapes or backslashes, and only ASCII in a path that could be another spelling of `.github`.
            pattern: '^([A-Za-z0-9_][^%\\]*|[ -$&-\[\]-~]+)$'
            not: { pattern: '^ *\.[gG][iI][tT][hH][uU][bB][. /]*($|[wW][oO][rR][kK][fF][lL][oO][wW][sS])' }
      checks:
        - &not_the_default { tool: get_repository, at: /default_branch, is_not: "{branch}" }
        # The name is a branch's own: not a tag's, nor the default branch's before it was renamed.
        - { tool: get_ref, args: { ref: "heads/{branch}" }, at: /ref, is: "refs/heads/{branch}" }
    example:
      content: { path: docs/intro.md, sha: *blob }
      commit: { sha: &commit c4f1a9d07be2835d6a1f0c9e47b8d2a35f6e701b }

  - name: delete_file
    description: Commit the removal of one file.
    summary: "Delete {path} from {owner}/{repo}[, on {branch}]"
    <<: &delete { method: DELETE, kind: delete, scopes: [repo] }
    url: https://api.github.com/repos/{owner}/{repo}/contents/{path}
    input:
      type: object
      properties:
        <<: *repo
        path: *path
        message: *message
        sha: *blob_sha
        branch: *branch
        author: &named { type: object, properties: { name: { type: string }, email: { type: string } } }
        committer: *named
      required: [owner, repo, path, message, sha]
    params: *file_ids
    example: { commit: { sha: *commit } }

  # Downloads. Those on github.com itself work only for public repositories.

  - name: download_tarball
    description: Get a branch, tag or commit as a .tar.gz file. It needs download_from_codeload too.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/tarball/{ref}
    input: &archive { type: object, properties: { <<: *repo, ref: *revision }, required: [owner, repo, ref] }
    params: &ref_ids { <<: *repo_ids, ref: *segments }
    example: &some_bytes "(the file's bytes)"

  - name: download_zipball
    description: Get a branch, tag or commit as a .zip file. It needs download_from_codeload too.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/zipball/{ref}
    input: *archive
    params: *ref_ids
    example: *some_bytes

  - name: download_from_codeload
    description: Get an archive from the host that the other archive tools redirect to.
    <<: &download { <<: *read, headers: { Accept: "*/*" }, params: { <<: *repo_ids, path: *segments } }
    url: https://codeload.github.com/{owner}/{repo}/{path}
    input: &download_path
      type: object
      properties:
        <<: *repo
        path: { <<: *path, description: The rest of the URL., examples: [tar.gz/main] }
      required: [owner, repo, path]
      # A link may have a token for that one file, or a parameter that gets past a cache.
      additionalProperties: { type: string }
    example: *some_bytes

  - name: download_raw_file
    description: Get a file from raw.githubusercontent.com. `path` is `REF/FILE`.
    summary: "Read {path} of {owner}/{repo}"
    <<: *download
    url: https://raw.githubusercontent.com/{owner}/{repo}/{path}
    input: *download_path
    example: *some_bytes

  - name: download_public_file
    description: Get a file by its link on github.com. `path` is `REF/FILE`. It needs download_raw_file too.
    <<: *download
    url: https://github.com/{owner}/{repo}/raw/{path}
    input: *download_path
    example: *some_bytes

  - name: download_public_archive
    description: Get an archive by its link on github.com, such as `REF.zip`. It needs download_from_codeload too.
    <<: *download
    url: https://github.com/{owner}/{repo}/archive/{path}
    input: *download_path
    example: *some_bytes

  - name: download_public_asset
    description: Get a release's file by its link on github.com. `path` is `TAG/NAME`.
    <<: *download
    url: https://github.com/{owner}/{repo}/releases/download/{path}
    input: *download_path
    example: *some_bytes

  # Branches, tags and commits

  - name: list_branches
    description: List branches and the commit that each is at.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/branches
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        protected: { type: boolean }
      required: [owner, repo]
    params: *repo_ids
    example: [{ name: main, protected: true, commit: { sha: *commit } }]

  - name: list_tags
    description: List tags and the commit that each marks.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/tags
    input: &repo_page { type: object, properties: { <<: [*repo, *paging] }, required: [owner, repo] }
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
    params: *ref_ids
    example: &a_ref { ref: refs/heads/fix-login, object: { type: commit, sha: *commit } }

  - name: create_ref
    description: Create a branch or a lightweight tag at a commit. get_ref gives the SHA of a branch to start from.
    summary: "Create {ref} in {owner}/{repo}, at {sha}"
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
    # Only a branch at the default branch's tip. Any other commit, a fork's too, could bring other workflow files.
    routine:
      rule: a routine ref is a branch at the default branch's tip, with a name that no other ref could be taken for
      parts: { ref: "refs/heads/{branch}" }
      when: { properties: { branch: *plain_branch, sha: { pattern: '^[0-9a-f]{40}$' } } }
      checks:
        - { tool: compare_commits, args: { basehead: "HEAD...{sha}" }, at: /status, is: identical }
        - *not_the_default
        # `git clone --branch v1` would get the branch in place of the tag.
        - { tool: get_ref, args: { ref: "tags/{branch}" }, not_found: true }
    example: *a_ref

  - name: delete_ref
    description: Delete a branch or tag.
    summary: "Delete {ref} of {owner}/{repo}"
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
        committer: { type: string, description: A login or an email address. }
        since: *time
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
        ref: &commit_name
          type: string
          description: A commit SHA, branch or tag. For a name with a slash, get its SHA from get_ref.
          pattern: '^[^./][^/]*$'
          examples: [main]
      required: [owner, repo, ref]
    params: *commit_ids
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
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        ref: *commit_name
        check_name: { type: string }
        status: { type: string, enum: [queued, in_progress, completed] }
        filter: &attempts { type: string, enum: [latest, all], description: "`latest` if omitted." }
        app_id: { type: integer }
      required: [owner, repo, ref]
    params: *commit_ids
    example: { total_count: 1, check_runs: [{ id: 7001, name: test, status: completed, conclusion: failure }] }

  - name: list_check_annotations
    description: List the errors and warnings of one check, with their files and lines.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/check-runs/{check_run_id}/annotations
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        check_run_id: { type: integer, minimum: 1, description: "A check's or a job's id.", examples: [7001] }
      required: [owner, repo, check_run_id]
    params: { <<: *repo_ids, check_run_id: { audit: true } }
    example: [{ path: src/login.js, start_line: 1, annotation_level: failure, message: 1 test failed }]

  - name: get_commit_status
    description: Get the statuses that outside services have set on a commit. For Actions use list_check_runs.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/commits/{ref}/status
    input: *commit_page
    params: *commit_ids
    example: { state: success, statuses: [{ context: coverage, state: success }] }

  # Issues

  - name: list_issues
    description: List a repository's issues. Pull requests are mixed in; they have a `pull_request` key.
    <<: *list
    paging: { <<: *by_link, also: [after] }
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
        since: *since
        sort: { type: string, enum: [created, updated, comments] }
        direction: *direction
        mentioned: { type: string, description: A login. }
        type: { type: string, description: "An issue type's name, `none`, or `*` for any." }
        issue_field_values: { type: string, description: "Only issues with these `FIELD:VALUE,FIELD:VALUE`." }
        # GitHub's description lacks these two, but its links have them, and it refuses a high `page` without them.
        after: &cursor { type: string, description: A cursor from the `Link` header. }
        before: *cursor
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
    summary: "Read {owner}/{repo}#{issue_number}"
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
    summary: "Open an issue in {owner}/{repo}: {title}"
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/issues
    input:
      type: object
      properties:
        title: { type: string, minLength: 1, examples: [Login fails] }
        body: &markdown { type: string, description: Markdown. }
        <<: &issue_fields
          <<: *repo
          labels: &names { type: array, items: { type: string } }
          assignees: &logins { type: array, items: { type: string }, description: Logins. }
          assignee: { type: [string, "null"], description: A login. }
          milestone: { type: [integer, string, "null"], minimum: 1, description: The milestone's number. }
          type: { type: [string, "null"], description: An issue type's name. }
          issue_field_values:
            type: array
            items:
              type: object
              properties:
                field_id: { type: integer }
                value: { type: [string, number, array], items: { type: string } }
              required: [field_id, value]
        parent_issue_id: &issue_id { type: integer, minimum: 1, description: "An issue's `id`, not its number." }
      required: [owner, repo, title]
    params: *repo_ids
    other_targets: { parent_issue_id: {} }
    routine: true
    example: *an_issue

  - name: update_issue
    description: Edit, close or reopen an issue. `labels` and `assignees` replace the whole list; what is omitted stays.
    summary:
      text: "Edit {owner}/{repo}#{issue_number}[, {/title}][, making it {state}]"
      lookup: { tool: get_issue }
    <<: *write
    method: PATCH
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}
    input:
      type: object
      properties:
        <<: *issue_fields
        issue_number: *issue_number
        title: { type: string, minLength: 1 }
        body: *markdown
        state: &state { type: string, enum: [open, closed] }
        state_reason: { type: string, enum: [completed, not_planned, duplicate, reopened] }
        duplicate_issue_id: *issue_id
      required: [owner, repo, issue_number]
    params: *issue_ids
    other_targets: { duplicate_issue_id: {} }
    routine: true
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
    summary:
      text: "Comment on {owner}/{repo}#{issue_number}[, {/title}]"
      lookup: { tool: get_issue }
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
    routine: true
    example: *a_comment

  - name: get_issue_comment
    description: Get one comment on an issue, or in a pull request's conversation.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/issues/comments/{comment_id}
    input: &one_comment
      type: object
      properties: { <<: *repo, comment_id: &comment_id { type: integer, minimum: 1, examples: [1001] } }
      required: [owner, repo, comment_id]
    params: &comment_ids { <<: *repo_ids, comment_id: { audit: true } }
    example: *a_comment

  - name: update_issue_comment
    description: Replace the text of a comment on an issue, or in a pull request's conversation.
    summary:
      text: "Edit comment {comment_id} in {owner}/{repo}[, by {/user/login}]"
      lookup: { tool: get_issue_comment }
    <<: &patch { <<: *write, method: PATCH }
    url: https://api.github.com/repos/{owner}/{repo}/issues/comments/{comment_id}
    input: &comment_edit
      type: object
      properties: { <<: *repo, comment_id: *comment_id, body: *comment }
      required: [owner, repo, comment_id, body]
    params: *comment_ids
    routine: true
    example: *a_comment

  - name: delete_issue_comment
    description: Delete a comment on an issue, or in a pull request's conversation.
    summary:
      text: "Delete comment {comment_id} in {owner}/{repo}[, by {/user/login}]"
      lookup: { tool: get_issue_comment }
    <<: *delete
    url: https://api.github.com/repos/{owner}/{repo}/issues/comments/{comment_id}
    input: *one_comment
    params: *comment_ids
    example: {}

  # Not the timeline, which quotes the issues of other repositories that mention this one.
  - name: list_issue_events
    description: List when an issue or pull request was labelled, assigned, closed and so on.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/events
    input:
      type: object
      properties: { <<: [*repo, *paging], issue_number: *issue_number }
      required: [owner, repo, issue_number]
    params: *issue_ids
    example: [{ event: labeled, actor: *octocat }]

  - name: add_assignees
    description: Assign people to an issue or pull request, keeping those it has.
    summary: "Assign {owner}/{repo}#{issue_number} to {assignees}"
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/assignees
    input: &assignees
      type: object
      properties: { <<: *repo, issue_number: *issue_number, assignees: { <<: *logins, examples: [[octocat]] } }
      required: [owner, repo, issue_number, assignees]
    params: *issue_ids
    routine: true
    example: *an_issue

  - name: remove_assignees
    description: Take people off an issue or pull request.
    summary: "Unassign {assignees} from {owner}/{repo}#{issue_number}"
    <<: &remove { <<: *write, method: DELETE }
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/assignees
    input: *assignees
    params: *issue_ids
    routine: true
    example: *an_issue

  - name: list_milestones
    description: List a repository's milestones.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/milestones
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        state: *state_filter
        sort: { type: string, enum: [due_on, completeness] }
        direction: *direction
      required: [owner, repo]
    params: *repo_ids
    example: [{ number: 1, title: v2, state: open }]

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
    summary: "Label {owner}/{repo}#{issue_number} with {labels}"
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
    routine: true
    example: *some_labels

  - name: remove_label
    description: Take one label off an issue or pull request. Answers with those that remain.
    summary: "Take the label {name} off {owner}/{repo}#{issue_number}"
    <<: *remove
    url: https://api.github.com/repos/{owner}/{repo}/issues/{issue_number}/labels/{name}
    input:
      type: object
      properties:
        <<: *repo
        issue_number: *issue_number
        name: &label
          type: string
          pattern: '^([^./]|\.[^./]|\.\.[^/])[^/]*(/([^./]|\.[^./]|\.\.[^/])[^/]*)*$'
          examples: [question]
      required: [owner, repo, issue_number, name]
    params: { <<: *repo_ids, issue_number: { audit: true }, name: { audit: true } }
    routine: true
    example: *some_labels

  - name: create_label
    description: Define a label.
    summary: "Create the label {name} in {owner}/{repo}"
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/labels
    input:
      type: object
      properties:
        <<: &label_fields
          <<: *repo
          name: *label
          color: { type: string, description: "Six hexadecimal digits, without `#`." }
          description: { type: string }
      required: [owner, repo, name]
    params: &label_ids { <<: *repo_ids, name: { audit: true } }
    routine: true
    example: &a_label { name: question, color: d876e3 }

  - name: update_label
    description: Change a label's definition, on every issue that has it.
    summary: "Change the label {name} of {owner}/{repo}[, renaming it {new_name}]"
    <<: *patch
    url: https://api.github.com/repos/{owner}/{repo}/labels/{name}
    input:
      type: object
      properties: { <<: *label_fields, new_name: { type: string }, archived: { type: boolean } }
      required: [owner, repo, name]
    params: *label_ids
    example: *a_label

  - name: delete_label
    description: Delete a label, and so take it off every issue.
    summary: "Delete the label {name} of {owner}/{repo}"
    <<: *delete
    url: https://api.github.com/repos/{owner}/{repo}/labels/{name}
    input: { type: object, properties: { <<: *repo, name: *label }, required: [owner, repo, name] }
    params: *label_ids
    example: {}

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
    summary: "Read {owner}/{repo}#{pull_number}"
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

  - name: list_pull_request_commits
    description: List a pull request's commits, up to 250.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/commits
    input: *pull_page
    params: *pull_ids
    example: [*a_commit]

  - name: create_pull_request
    description: Open a pull request from a branch that is already on GitHub.
    summary: "Open a pull request in {owner}/{repo}, from {head}[ of {head_repo}] into {base}: {title}"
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
        head_repo: { type: string, description: "The fork's `OWNER/NAME`, if it has this repository's owner." }
        maintainer_can_modify: { type: boolean }
        issue: { type: integer, minimum: 1, description: The number of an issue to turn into this pull request. }
      required: [owner, repo, title, head, base]
    params: { <<: *repo_ids, head: { audit: true }, base: { audit: true } }
    other_targets: { head: { before: ":", unless: "{owner}" }, head_repo: { unless: "{owner}/{repo}" } }
    routine: true
    example: *a_pull

  - name: update_pull_request
    description: Edit, retarget, close or reopen a pull request. What is omitted stays.
    summary:
      text: "Edit {owner}/{repo}#{pull_number}[, {/title}][, making it {state}][, with the new base {base}]"
      lookup: { tool: get_pull_request }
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
        maintainer_can_modify: { type: boolean }
      required: [owner, repo, pull_number]
    params: { <<: *repo_ids, pull_number: { audit: true }, base: { audit: true } }
    # A pull request that is set to merge by itself would go into the new base.
    routine: { rule: &same_base a routine edit does not set the base, when: { properties: { base: false } } }
    example: *a_pull

  - name: request_reviewers
    description: Ask people or teams to review a pull request.
    summary: "Request a review of {owner}/{repo}#{pull_number}[ from {reviewers}]"
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers
    input: &reviewers
      type: object
      properties:
        <<: *repo
        pull_number: *pull_number
        reviewers: { <<: *logins, default: [], examples: [[octocat]] }
        team_reviewers: *names
      required: [owner, repo, pull_number, reviewers]
    params: *pull_ids
    routine: true
    example: *a_pull

  - name: remove_reviewers
    description: Withdraw requests for a review.
    summary: "Withdraw the request for a review of {owner}/{repo}#{pull_number}[ from {reviewers}]"
    <<: *remove
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers
    input: *reviewers
    params: *pull_ids
    routine: true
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
    summary:
      text: "Review {owner}/{repo}#{pull_number}[, {/title}]: {event}"
      lookup: { tool: get_pull_request }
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
              <<: &diff_comment
                path: { type: string, examples: [src/login.js] }
                body: *comment
                line: { type: integer, minimum: 1, description: A line number in the file; the diff must show it. }
                side: &side { type: string, enum: [LEFT, RIGHT], description: "LEFT is the old file, RIGHT the new." }
                start_line: { type: integer, minimum: 1, description: Starts a range that ends at `line`. }
                start_side: *side
              position: { type: integer, minimum: 1, description: "In place of `line`, a count of the diff's lines." }
            required: [path, body]
            additionalProperties: false
      required: [owner, repo, pull_number, event]
    params: { <<: *repo_ids, pull_number: { audit: true }, event: { audit: true } }
    routine:
      rule: &no_approval a routine review does not approve
      when: { properties: { event: { enum: [COMMENT, REQUEST_CHANGES] } }, required: [event] }
    example: *a_review

  - name: list_review_comments
    description: List the comments on lines of a pull request's diff. For its conversation use list_issue_comments.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/comments
    input:
      type: object
      properties:
        <<: [*repo, *paging]
        pull_number: *pull_number
        since: *since
        sort: { type: string, enum: [created, updated] }
        direction: *direction
      required: [owner, repo, pull_number]
    params: *pull_ids
    example: [&a_review_comment { id: 3001, path: src/login.js, line: 1, body: This needs a test., user: *octocat }]

  - name: create_review_comment
    description: Start a thread on a line or file of a pull request's diff.
    summary: "Comment on {path} in {owner}/{repo}#{pull_number}"
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull_number}/comments
    input:
      type: object
      properties:
        <<: [*repo, *diff_comment]
        pull_number: *pull_number
        commit_id: { type: string, description: "The pull request's `head.sha`.", examples: [*commit] }
        subject_type: { type: string, enum: [line, file] }
        in_reply_to: { type: integer, minimum: 1, description: Reply in the thread of this comment instead. }
      required: [owner, repo, pull_number, body, commit_id, path]
    params: *pull_ids
    routine: true
    example: *a_review_comment

  - name: update_review_comment
    description: Replace the text of a comment on a pull request's diff.
    summary: "Edit review comment {comment_id} in {owner}/{repo}"
    <<: *patch
    url: https://api.github.com/repos/{owner}/{repo}/pulls/comments/{comment_id}
    input: *comment_edit
    params: *comment_ids
    routine: true
    example: *a_review_comment

  - name: reply_to_review_comment
    description: Reply in a thread on a pull request's diff.
    summary: "Reply to a review comment on {owner}/{repo}#{pull_number}"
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
    routine: true
    example: { id: 3002, in_reply_to_id: 3001, body: Thanks for the report., user: *octocat }

  - name: merge_pull_request
    description: Merge a pull request into its base branch now.
    summary:
      text: "Merge {owner}/{repo}#{pull_number}[, {/title}, into {/base/ref}]"
      lookup: { tool: get_pull_request }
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

  # Releases

  - name: list_releases
    description: List a repository's releases with their notes. A tag that has no release is left out.
    <<: *list
    paging: *by_link
    url: https://api.github.com/repos/{owner}/{repo}/releases
    input: *repo_page
    params: *repo_ids
    example: [&a_release { id: 3, tag_name: v1.2.0, draft: false, prerelease: false, body: Fixes the login form. }]

  - name: get_release
    description: Get a release with its notes and the list of its files.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/releases/{release_id}
    input: &release
      type: object
      properties: { <<: *repo, release_id: &release_id { type: integer, minimum: 1, examples: [3] } }
      required: [owner, repo, release_id]
    params: &release_ids { <<: *repo_ids, release_id: { audit: true } }
    example: *a_release

  - name: get_latest_release
    description: Get the newest release that is neither a draft nor a prerelease.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/releases/latest
    input: *repo_only
    params: *repo_ids
    example: *a_release

  - name: get_release_by_tag
    description: Get the published release of a tag.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/releases/tags/{tag}
    input:
      type: object
      properties: { <<: *repo, tag: &tag { <<: *revision, description: A tag's name., examples: [v1.2.0] } }
      required: [owner, repo, tag]
    params: { <<: *repo_ids, tag: *segments }
    example: *a_release

  - name: create_release
    description: Publish or draft a release. Publishing creates its tag, if there is none.
    summary: "Create the release {tag_name} of {owner}/{repo}[, at {target_commitish}]"
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/releases
    input:
      type: object
      properties:
        <<: &release_fields
          <<: *repo
          tag_name: *tag
          target_commitish: { type: string, description: A branch or SHA for a new tag. Else the default branch. }
          name: { type: string }
          body: *markdown
          draft: { type: boolean }
          prerelease: { type: boolean }
          make_latest: { type: string, enum: ["true", "false", legacy] }
          discussion_category_name: { type: string }
        generate_release_notes: { type: boolean }
      required: [owner, repo, tag_name]
    params: { <<: *repo_ids, tag_name: { audit: true } }
    example: *a_release

  - name: update_release
    description: Edit or publish a release. What is omitted stays.
    summary:
      text: "Edit the release[ {/tag_name}] of {owner}/{repo}"
      lookup: { tool: get_release }
    <<: *patch
    url: https://api.github.com/repos/{owner}/{repo}/releases/{release_id}
    input:
      type: object
      properties: { <<: *release_fields, release_id: *release_id }
      required: [owner, repo, release_id]
    params: *release_ids
    example: *a_release

  - name: delete_release
    description: Delete a release and its files. Its tag stays.
    summary:
      text: "Delete the release[ {/tag_name}] of {owner}/{repo}"
      lookup: { tool: get_release }
    <<: *delete
    url: https://api.github.com/repos/{owner}/{repo}/releases/{release_id}
    input: *release
    params: *release_ids
    example: {}

  - name: get_release_asset
    description: Get the name, size and state of a release's file.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/releases/assets/{asset_id}
    input: &asset
      type: object
      properties: { <<: *repo, asset_id: { type: integer, minimum: 1, examples: [4001] } }
      required: [owner, repo, asset_id]
    params: &asset_ids { <<: *repo_ids, asset_id: { audit: true } }
    example: &an_asset { id: 4001, name: notes.txt, size: 6, state: uploaded }

  - name: download_release_asset
    description: Get a release's file itself.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/releases/assets/{asset_id}
    headers: { Accept: application/octet-stream }
    input: *asset
    params: *asset_ids
    example: *some_bytes

  - name: upload_release_asset
    description: Add a file to a release.
    summary:
      text: "Add {name} to the release[ {/tag_name}] of {owner}/{repo}"
      lookup: { tool: get_release }
    <<: *post
    url: https://uploads.github.com/repos/{owner}/{repo}/releases/{release_id}/assets
    input:
      type: object
      properties:
        <<: *repo
        release_id: *release_id
        name: { type: string, examples: [notes.txt] }
        label: { type: string, description: What is shown in place of the name. }
        content: { type: string, description: Encoded as base64., contentEncoding: base64, examples: [aGVsbG8K] }
      required: [owner, repo, release_id, name, content]
    params: { <<: *release_ids, name: { in: query, audit: true }, label: query }
    body: { type: raw, from: content, encoding: base64, content_type: application/octet-stream }
    example: *an_asset

  - name: delete_release_asset
    description: Delete a release's file.
    summary:
      text: "Delete the release file[ {/name}] of {owner}/{repo}"
      lookup: { tool: get_release_asset }
    <<: *delete
    url: https://api.github.com/repos/{owner}/{repo}/releases/assets/{asset_id}
    input: *asset
    params: *asset_ids
    example: {}

  # Search. Under a `where` or targets, its own `repo:` qualifiers must confine it.

  - name: search_issues
    description: Search issues or pull requests across repositories.
    summary: "Search issues for {q}"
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
        sort:
          type: string
          description: Best match if omitted.
          enum: [
              created, updated, comments, interactions, reactions, reactions-+1, reactions--1, reactions-smile,
              reactions-thinking_face, reactions-heart, reactions-tada,
            ]
        order: *direction
        advanced_search: { type: string, description: "`true` allows `AND`, `OR` and brackets." }
        search_type: { type: string, enum: [semantic, hybrid], description: By the words themselves if omitted. }
      required: [q]
    example: { total_count: 1, incomplete_results: false, items: [*an_issue] }

  - name: search_code
    description: Find files by their content, on default branches only. Answers with paths, not the matching lines.
    summary: "Search code for {q}"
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

  - name: search_commits
    description: Find commits by their message, on default branches only.
    summary: "Search commits for {q}"
    <<: *list
    paging: { <<: *by_link, items: /items }
    url: https://api.github.com/search/commits
    targets: { search: q }
    input:
      type: object
      properties:
        <<: *paging
        q:
          type: string
          description: Words and qualifiers such as `repo:` and `author:`.
          examples: ["login repo:acme/web"]
        sort: { type: string, enum: [author-date, committer-date], description: Best match if omitted. }
        order: *direction
      required: [q]
    example: { total_count: 1, incomplete_results: false, items: [*a_commit] }

  - name: search_repositories
    description: Search repositories by name, description and topic.
    summary: "Search repositories for {q}"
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
        sort: { type: string, enum: [stars, forks, help-wanted-issues, updated], description: Best match if omitted. }
        order: *direction
      required: [q]
    example: { total_count: 1, incomplete_results: false, items: [*a_repo] }

  # Actions. No write is routine: a run has the repository's secrets, and an old one may deploy old code.

  - name: list_workflows
    description: List a repository's workflows and their files.
    <<: *list
    paging: { <<: *by_link, items: /workflows }
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows
    input: *repo_page
    params: *repo_ids
    example: { total_count: 1, workflows: [&a_workflow { id: 5001, name: CI, path: .github/workflows/ci.yml }] }

  - name: get_workflow
    description: Get a workflow's name, file and state.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows/{workflow_id}
    input: &workflow
      type: object
      properties:
        <<: *repo
        workflow_id: &workflow_id
          type: string
          description: The workflow's file name, or its id as a string.
          pattern: '^([0-9]+|[^/]+\.ya?ml)$'
          examples: [ci.yml]
      required: [owner, repo, workflow_id]
    params: &workflow_ids { <<: *repo_ids, workflow_id: { audit: true } }
    example: *a_workflow

  - name: list_workflow_runs
    description: List the runs of all of a repository's workflows, newest first.
    <<: *list
    paging: { <<: *by_link, items: /workflow_runs }
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs
    input:
      type: object
      properties: &run_filters
        <<: [*repo, *paging]
        branch: { type: string }
        head_sha: { type: string, description: A commit's full SHA. }
        event: { type: string, description: "The trigger, such as `push`, `pull_request` or `workflow_dispatch`." }
        actor: { type: string, description: The login that started the run. }
        status:
          type: string
          enum: [
              requested, queued, pending, waiting, in_progress, completed, success, failure, cancelled, timed_out,
              action_required, neutral, skipped, stale,
            ]
        created: { type: string, description: "A date or a range, such as `>=2025-01-31`." }
        check_suite_id: { type: integer }
        exclude_pull_requests: &no_pulls { type: boolean, description: Leave out each run's list of pull requests. }
      required: [owner, repo]
    params: *repo_ids
    example: &some_runs
      total_count: 1
      workflow_runs: [&a_run { id: 6001, name: CI, head_sha: *commit, status: completed, conclusion: failure }]

  - name: list_runs_of_workflow
    description: List the runs of one workflow, newest first.
    <<: *list
    paging: { <<: *by_link, items: /workflow_runs }
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows/{workflow_id}/runs
    input:
      type: object
      properties: { <<: *run_filters, workflow_id: *workflow_id }
      required: [owner, repo, workflow_id]
    params: *workflow_ids
    example: *some_runs

  - name: get_workflow_run
    description: Get a run's `status` and, once that is `completed`, its `conclusion`.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}
    input:
      type: object
      properties:
        <<: *repo
        run_id: &run_id { type: integer, minimum: 1, examples: [6001] }
        exclude_pull_requests: *no_pulls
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
      properties: { <<: [*repo, *paging], run_id: *run_id, filter: *attempts }
      required: [owner, repo, run_id]
    params: *run_ids
    example: &some_jobs
      total_count: 1
      jobs: [&a_job { id: 7001, run_id: 6001, name: test, status: completed, conclusion: failure }]

  - name: get_job_logs
    description: Get a finished job's log as plain text. It can be very long, so save it to a file and search that.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/jobs/{job_id}/logs
    input: &job
      type: object
      properties:
        <<: *repo
        job_id: &job_id { type: integer, minimum: 1, description: From list_workflow_jobs., examples: [7001] }
      required: [owner, repo, job_id]
    params: &job_ids { <<: *repo_ids, job_id: { audit: true } }
    example: "2025-01-31T09:00:00.0000000Z 1 test failed\n"

  - name: get_job
    description: Get one job, with how each step ended.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/jobs/{job_id}
    input: *job
    params: *job_ids
    example: *a_job

  - name: download_run_logs
    description: Get the logs of all of a finished run's jobs, as a .zip file.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/logs
    input: &run { type: object, properties: { <<: *repo, run_id: *run_id }, required: [owner, repo, run_id] }
    params: *run_ids
    example: *some_bytes

  - name: get_run_attempt
    description: Get one attempt of a run that was run again.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/attempts/{attempt_number}
    input:
      type: object
      properties:
        <<: &attempt { <<: *repo, run_id: *run_id, attempt_number: { type: integer, minimum: 1, examples: [1] } }
        exclude_pull_requests: *no_pulls
      required: [owner, repo, run_id, attempt_number]
    params: *run_ids
    example: *a_run

  - name: list_attempt_jobs
    description: List the jobs of one attempt of a run.
    <<: *list
    paging: { <<: *by_link, items: /jobs }
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/attempts/{attempt_number}/jobs
    input: { type: object, properties: { <<: [*attempt, *paging] }, required: [owner, repo, run_id, attempt_number] }
    params: *run_ids
    example: *some_jobs

  - name: download_attempt_logs
    description: Get the logs of one attempt of a run, as a .zip file.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/attempts/{attempt_number}/logs
    input: { type: object, properties: *attempt, required: [owner, repo, run_id, attempt_number] }
    params: *run_ids
    example: *some_bytes

  - name: list_artifacts
    description: List the artifacts of all of a repository's runs.
    <<: *list
    paging: { <<: *by_link, items: /artifacts }
    url: https://api.github.com/repos/{owner}/{repo}/actions/artifacts
    input: { type: object, properties: { <<: [*repo, *paging], name: { type: string } }, required: [owner, repo] }
    params: *repo_ids
    example: &some_artifacts { total_count: 1, artifacts: [{ id: 8001, name: report, expired: false }] }

  - name: list_run_artifacts
    description: List the artifacts of one run.
    <<: *list
    paging: { <<: *by_link, items: /artifacts }
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/artifacts
    input:
      type: object
      properties: { <<: [*repo, *paging], run_id: *run_id, name: { type: string }, direction: *direction }
      required: [owner, repo, run_id]
    params: *run_ids
    example: *some_artifacts

  - name: download_artifact
    description: Get an artifact as a .zip file.
    <<: *read
    url: https://api.github.com/repos/{owner}/{repo}/actions/artifacts/{artifact_id}/{archive_format}
    input:
      type: object
      properties:
        <<: *repo
        artifact_id: { type: integer, minimum: 1, examples: [8001] }
        archive_format: { type: string, enum: [zip], examples: [zip] }
      required: [owner, repo, artifact_id, archive_format]
    params: { <<: *repo_ids, artifact_id: { audit: true } }
    example: *some_bytes

  - name: dispatch_workflow
    description: Start a workflow that has a `workflow_dispatch` trigger.
    summary:
      text: "Run the workflow {workflow_id}[, {/path},] of {owner}/{repo} on {ref}"
      lookup: { tool: get_workflow }
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows/{workflow_id}/dispatches
    input:
      type: object
      properties:
        <<: *repo
        workflow_id: *workflow_id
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

  - name: enable_workflow
    description: Let a workflow run again.
    summary:
      text: "Enable the workflow {workflow_id}[, {/path},] of {owner}/{repo}"
      lookup: { tool: get_workflow }
    <<: &put { <<: *write, method: PUT }
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows/{workflow_id}/enable
    input: *workflow
    params: *workflow_ids
    example: {}

  - name: disable_workflow
    description: Stop a workflow from running, whatever triggers it.
    summary:
      text: "Disable the workflow {workflow_id}[, {/path},] of {owner}/{repo}"
      lookup: { tool: get_workflow }
    <<: *put
    url: https://api.github.com/repos/{owner}/{repo}/actions/workflows/{workflow_id}/disable
    input: *workflow
    params: *workflow_ids
    example: {}

  - name: rerun_workflow_run
    description: Run every job of a finished run again, on the same commit.
    summary:
      text: "Repeat run {run_id} of {owner}/{repo}[, {/name} on {/head_branch}]"
      lookup: { tool: get_workflow_run }
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/rerun
    input: &rerun
      type: object
      properties: { <<: *repo, run_id: *run_id, enable_debug_logging: { type: boolean } }
      required: [owner, repo, run_id]
    body: { optional: true }
    params: *run_ids
    example: {}

  - name: rerun_failed_jobs
    description: Run only a finished run's failed jobs again, and the jobs that need them.
    summary:
      text: "Repeat the failed jobs of run {run_id} of {owner}/{repo}[, {/name} on {/head_branch}]"
      lookup: { tool: get_workflow_run }
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/rerun-failed-jobs
    input: *rerun
    body: { optional: true }
    params: *run_ids
    example: {}

  - name: rerun_job
    description: Run one job of a finished run again, and the jobs that need it.
    summary:
      text: "Repeat job {job_id} of {owner}/{repo}[, {/name}]"
      lookup: { tool: get_job }
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/jobs/{job_id}/rerun
    input:
      type: object
      properties:
        <<: *repo
        job_id: *job_id
        enable_debug_logging: { type: boolean }
        enable_debugger: { type: boolean }
      required: [owner, repo, job_id]
    body: { optional: true }
    params: *job_ids
    example: {}

  - name: cancel_workflow_run
    description: Ask a queued or running run to stop. get_workflow_run shows when it has.
    summary:
      text: "Cancel run {run_id} of {owner}/{repo}[, {/name} on {/head_branch}]"
      lookup: { tool: get_workflow_run }
    <<: *post
    url: https://api.github.com/repos/{owner}/{repo}/actions/runs/{run_id}/cancel
    input: *run
    params: *run_ids
    example: {}

  # Git LFS, as `git lfs` uses it. A stored object changes no branch, so an upload is routine: the push is judged.

  - name: lfs_download
    description: Get links to download Git LFS objects from.
    summary: "Download Git LFS objects of {owner}/{repo}"
    <<: &lfs
      method: POST
      url: https://github.com/{owner}/{repo}.git/info/lfs/objects/batch
      basic_user: x-access-token
      headers: { Accept: application/vnd.git-lfs+json }
      input:
        type: object
        properties:
          <<: *repo
          objects:
            type: array
            items: { type: object, properties: { oid: { type: string }, size: { type: integer } } }
            maxItems: 1000
          ref: &lfs_ref { type: [object, "null"], properties: { name: { type: string } } }
          transfers: *names
          hash_algo: { type: string }
        required: [owner, repo, objects]
      params: *repo_ids
      scopes: [repo]
      example: { objects: [] }
    kind: read
    body: { fields: { operation: download }, content_type: &lfs_type application/vnd.git-lfs+json }
    links: [{ method: GET, at: /objects/*/actions/download/href }]

  - name: lfs_upload
    description: Get links to upload Git LFS objects to.
    summary: "Upload Git LFS objects to {owner}/{repo}"
    <<: *lfs
    body: { fields: { operation: upload }, content_type: *lfs_type }
    links:
      - { method: PUT, at: /objects/*/actions/upload/href }
      - { method: POST, at: /objects/*/actions/verify/href }
    routine: true

  - name: lfs_list_locks
    description: List the files that are locked in Git LFS, as a push does first.
    <<: *lfs
    url: https://github.com/{owner}/{repo}.git/info/lfs/locks/verify
    kind: read
    input:
      type: object
      properties: { <<: *repo, ref: *lfs_ref, cursor: { type: string }, limit: { type: integer } }
      required: [owner, repo]
    body: { content_type: *lfs_type }
    example: { ours: [], theirs: [] }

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
    routine:
      rule: a routine push only adds to a branch other than the default, and changes no workflow
      protected_paths: [.github/workflows]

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
    routine:
      rule: *same_base
      when: { properties: { input: { type: object, properties: { baseRefName: { type: "null" } } } } }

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
      rule: *no_approval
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
