# Codex. Tested with the version in tests/tools/package.json.
schema: 1
program: codex
install: npm install -g @openai/codex
search: [~/.local/bin, ~/.npm-global/bin]
expose: [$CODEX_HOME/packages, ~/.codex/packages] # where its own installer puts it
max_calls: 100000

models:
  - connector: openai
    login:
      hosts: [chatgpt.com]
      file: &file [$CODEX_HOME/auth.json, ~/.codex/auth.json]
      token: /tokens/access_token
      # Codex finds its workspace, and that workspace's managed settings, by these.
      shown: { account: /tokens/account_id, identity: /tokens/id_token }
      log_in: &log_in run `codex login`
    env: { OPENAI_API_KEY: null }
    files:
      .codex/auth.json:
        auth_mode: chatgpt
        OPENAI_API_KEY: null
        tokens:
          id_token: "{{identity}}keyhatch-stand-in"
          access_token: keyhatch-stand-in
          refresh_token: keyhatch-stand-in
          account_id: "{{account}}"
        last_refresh: "2099-01-01T00:00:00Z" # so that it never tries to refresh
  - connector: openai
    files: &key
      .codex/auth.json: { auth_mode: apikey, OPENAI_API_KEY: keyhatch-stand-in, tokens: null, last_refresh: null }
  - connector: openai
    login: { hosts: [api.openai.com], env: CODEX_API_KEY, file: *file, token: /OPENAI_API_KEY, log_in: *log_in }
    files: *key

args:
  # A background server would be shared with the project's other runs, which have other grants.
  - --no-daemon
  # Its own sandbox needs mounts, which this one forbids.
  - --config=sandbox_mode="danger-full-access"
  - --config=projects={{{project:json}}={trust_level="trusted"}}
  - --config=developer_instructions={{prompt:json}}
  - --config=mcp_servers.keyhatch={url={{mcp_url:json}},bearer_token_env_var="NH_CALL_TOKEN"}
  - --config=mcp_servers.keyhatch.default_tools_approval_mode="approve" # the gateway does the asking
  # These run at OpenAI, out of the gateway's sight.
  - --config=web_search="disabled"
  - --config=features.apps=false
  - --config=features.image_generation=false
  - --config=features.plugins=false
  # With a key too, it would ask chatgpt.com for its list of models, and a key never goes there.
  - --config=features.api_key_model_discovery=false
  - --config=analytics.enabled=false
  - --config=check_for_update_on_startup=false
resume: [resume, --last]
env: { CODEX_HOME: null, CODEX_API_KEY: null }
# It asks the last for announcements at each start, even with `tui.show_tooltips` off.
quiet_hosts: [ab.chatgpt.com, auth.openai.com, raw.githubusercontent.com]
