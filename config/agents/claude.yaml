# Claude Code. Tested with the version in tests/tools/package.json.
schema: 1
program: claude
install: npm install -g @anthropic-ai/claude-code, or see https://code.claude.com/docs/en/setup
search: [~/.local/bin, ~/.npm-global/bin]
max_calls: 100000

models:
  - connector: anthropic
    login:
      hosts: [api.anthropic.com]
      env: CLAUDE_CODE_OAUTH_TOKEN
      file: [$CLAUDE_CONFIG_DIR/.credentials.json, ~/.claude/.credentials.json]
      token: /claudeAiOauth/accessToken
      expires_at: /claudeAiOauth/expiresAt
      shown: { plan: /claudeAiOauth/subscriptionType, tier: /claudeAiOauth/rateLimitTier }
      auth: { type: bearer, headers: { anthropic-version: "2023-06-01" } }
      log_in: start `claude` once, or set CLAUDE_CODE_OAUTH_TOKEN to the long-lived token from `claude setup-token`
    env:
      ANTHROPIC_API_KEY: null
      CLAUDE_CODE_OAUTH_TOKEN: keyhatch-stand-in
      CLAUDE_CODE_SUBSCRIPTION_TYPE: "{{plan}}"
      CLAUDE_CODE_RATE_LIMIT_TIER: "{{tier}}"
  - connector: anthropic
    files:
      # Otherwise it asks whether to use the key.
      .claude.json: { customApiKeyResponses: { approved: [keyhatch-stand-in], rejected: [] } }

args: [--append-system-prompt, "{{prompt}}"]
resume: [--continue]
env:
  CLAUDE_CONFIG_DIR: null
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: 1
  DISABLE_INSTALLATION_CHECKS: 1
files:
  .claude.json:
    hasCompletedOnboarding: true
    projects: { "{{project}}": { hasTrustDialogAccepted: true } }
    # With --mcp-config it would not start where an employer manages the MCP servers.
    mcpServers:
      keyhatch: { type: http, url: "${NH_MCP_URL}", headers: { Authorization: "Bearer ${NH_CALL_TOKEN}" } }
project_folders: [.claude/worktrees] # for --worktree
quiet_hosts:
  - downloads.claude.ai
  - platform.claude.com
  - http-intake.logs.us5.datadoghq.com
  - browser-intake-us5-datadoghq.com
