# GitHub Enterprise Server: the tools of the built-in `github`, at the host that each credential names.
#
# The paths follow GitHub's documentation. This has not been run against a real server.
schema: 1
id: ghes
name: GitHub Enterprise
description: >-
  Repositories, files, issues, pull requests, releases, search and Actions on GitHub Enterprise Server. Lists come in
  pages: raise `page` until one is short.
extends:
  connector: github
  urls:
    https://api.github.com: https://{host}/api/v3
    https://api.github.com/graphql: https://{host}/api/graphql
    https://uploads.github.com: https://{host}/api/uploads
    https://github.com: https://{host}
    # With subdomain isolation. Without it these are https://{host}/codeload and https://{host}/raw.
    https://codeload.github.com: https://codeload.{host}
    https://raw.githubusercontent.com: https://raw.{host}
hosts: ["{host}", "codeload.{host}", "raw.{host}"]
# Add the storage that your server keeps Actions' logs and artifacts in.
download_hosts: ["media.{host}"]
id_paths: [{ prefix: /api/v3/repositories, stands_for: /api/v3/repos/*/*, name: /full_name }]
auth:
  type: bearer
  fields:
    - { key: host, label: Server, type: text, env: GH_HOST }
    - { key: token, label: Access token, env: GH_ENTERPRISE_TOKEN, also_env: [GITHUB_ENTERPRISE_TOKEN] }
  # Not /rate_limit, which is a 404 on a server with no rate limits.
  verify: { url: "https://{host}/api/v3/user", refused: [401] }
