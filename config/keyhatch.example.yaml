# yaml-language-server: $schema=schemas/config.json
#
# Every key is optional, and paths are relative to this file. See docs/reference/configuration.md.
# Check a copy with `keyhatch check --config FILE`.
schema: 1

listen:
  guest: 127.0.0.1:3001 # the only port that a sandbox should reach
  admin: 127.0.0.1:3100 # /api, for the host alone
  metrics: 127.0.0.1:9464 # /metrics, /healthz and /readyz
# tls: # renewed files are picked up
#   guest: { cert: gateway.pem, key: gateway-key.pem }
#   admin: { cert: gateway.pem, key: gateway-key.pem }
# admin_url: https://keyhatch.example # the console as browsers reach it, if not at localhost
# public_url: http://gateway:3001 # the guest port as sandboxes reach it
# state_dir: /var/lib/keyhatch # records and generated keys; default: ~/.local/state/keyhatch

# Files or folders. `github`, `spreadsheet`, `slack` and `http` are built in.
connectors: [examples/gitea.yaml]

# Where each secret is kept, never the secret itself.
credentials:
  acme_github:
    connector: github
    actor: acme-bot # only this actor's workspaces may use it
    fields:
      token: { env: GITHUB_TOKEN }
  acme_gitea:
    connector: gitea
    fields:
      token: { file: secrets/gitea-token } # read again when the file changes
  acme_status:
    # For an API with no connector, the credential says where it may go, and how.
    connector: http
    hosts: [status.example]
    auth: { type: header, headers: { X-Api-Key: "{token}" } }
    fields:
      token: { env: STATUS_API_KEY } # or { vault: "secret/status#key" }, with VAULT_ADDR and VAULT_TOKEN
  # my_github: { connector: github, fields: { token: { command: [pass, show, github] } } }
  # acme_sheets: { connector: spreadsheet, nango: { connection: 5c1d0c1e, integration: sheets-read } }
  # acme_slack: { connector: slack, resolver: true }

# Your own vault, for credentials with `resolver: true`.
# credential_resolver: { url: "https://app.example/keyhatch/resolve", secret: { env: HOOK_SECRET } }

# The apps that you registered with providers, so that users can sign in at a connect link.
# oauth_clients:
#   github: { client_id: Ov23liExample, client_secret: { env: GITHUB_CLIENT_SECRET } }

# For accounts that users connect through Nango, which also needs NANGO_SECRET_KEY.
nango:
  integrations:
    spreadsheet: { read: sheets-read, write: sheets-write }
  cache_ttl: 60s # how long an access token stays in memory

# What an agent may do. Whatever is not granted here is refused.
workspaces:
  acme:
    actor: acme-bot
    allow: # reachable through the proxy, with no credential
      - pypi.org # tunnelled, unseen
      - { host: registry.npmjs.org, methods: [GET] } # intercepted, so that the limit holds
    connectors:
      - connector: github
        credential: acme_github
        where: { owner: acme, repo: [web, "docs-*"] } # limits on arguments
        rate: 60/min
        tools:
          - get_issue
          - list_issues
          # A write waits for a person unless it is autonomous. A tool's `where` replaces the grant's.
          - { name: create_issue, autonomous: true, where: { owner: acme, repo: web } }
      - connector: gitea
        credential: acme_gitea
        autonomous: true
        max_calls: 50 # for each command
        tools: "*"
      - connector: http
        id: status # what the agent calls it
        credential: acme_status
        hosts: [status.example]
        where: { url: "https://status.example/v1/*" }
        tools: [get]

limits:
  max_calls: 200 # calls with a credential, for each command
  max_ttl: 1h # no call token may last longer

approvals:
  wait: 60s # then the agent is told that its write is pending
  ttl: 24h
  # webhook: { url: "https://app.example/keyhatch/events", secret: { env: HOOK_SECRET } }

egress:
  allow_private: [gitea.example] # may resolve to a private address
  # extra_roots: [corp-ca.pem] # trusted beside the system's roots
  # parent_proxy: http://proxy.example:3128
