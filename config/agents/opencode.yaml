# opencode, with Anthropic's or OpenAI's models. Tested with the version in tests/tools/package.json.
schema: 1
program: opencode
install: npm install -g opencode-ai, or see https://opencode.ai/docs
search: [~/.opencode/bin, ~/.local/bin, ~/.npm-global/bin]
max_calls: 100000

models:
  - connector: openai
    login:
      hosts: [chatgpt.com]
      file: &file [$XDG_DATA_HOME/opencode/auth.json, ~/.local/share/opencode/auth.json]
      token: /openai/access
      expires_at: /openai/expires
      shown: { account: /openai/accountId }
      log_in: &log_in run `opencode auth login`, and choose Anthropic or OpenAI
    env:
      OPENAI_API_KEY: null
      OPENCODE_AUTH_CONTENT:
        openai:
          type: oauth
          access: keyhatch-stand-in
          refresh: keyhatch-stand-in
          expires: 4102444800000 # so that it never tries to refresh
          accountId: "{{account}}"
    # Otherwise it takes GitHub's stand-in for a login to Copilot.
    files: &only_openai { .config/opencode/opencode.json: { enabled_providers: [openai] } }
  - connector: anthropic
    login: { hosts: [api.anthropic.com], file: *file, token: /anthropic/key, log_in: *log_in }
    files: &only_anthropic { .config/opencode/opencode.json: { enabled_providers: [anthropic] } }
  - connector: openai
    login: { hosts: [api.openai.com], file: *file, token: /openai/key, log_in: *log_in }
    files: *only_openai
  - { connector: anthropic, files: *only_anthropic }
  - { connector: openai, files: *only_openai }

resume: [--continue]
env:
  OPENCODE_DISABLE_AUTOUPDATE: 1
  OPENCODE_CONFIG_CONTENT:
    share: disabled
    tools: { keyhatch_anthropic__*: false, keyhatch_openai__*: false } # it has its model already
    instructions: ["{{prompt_file}}"]
    mcp:
      keyhatch:
        { type: remote, url: "{{mcp_url}}", oauth: false, headers: { Authorization: "Bearer {env:NH_CALL_TOKEN}" } }
files:
  # Otherwise it asks npm for its plugin library at each start.
  .config/opencode/package-lock.json: &lock { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } }
  .config/opencode/node_modules/.package-lock.json: {}
  .opencode/package-lock.json: *lock
  .opencode/node_modules/.package-lock.json: {}
project_files: { .opencode/.gitignore: ".gitignore\n" }
quiet_hosts: [models.opencode.ai, models.dev]
