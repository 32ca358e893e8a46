# The Anthropic API, for the agent's own model calls. They are reads, with a ceiling of their own.
schema: 1
id: anthropic
name: Anthropic
description: Anthropic's language models.
category: models
hosts: [api.anthropic.com]
max_calls: 10000
timeout: 10m # as long as the SDKs wait
auth:
  type: header
  fields: [{ key: token, label: API key, type: secret, required: true, env: ANTHROPIC_API_KEY }]
  headers: { x-api-key: "{token}", anthropic-version: "2023-06-01" }
  verify: { method: GET, url: "https://api.anthropic.com/v1/models", refused: [401] }

opt_in:
  hosted_tools:
    description: >-
      It lets Anthropic's servers search and fetch the web, call MCP servers and run code for the agent, which the
      gateway cannot see. Any field or block type that the connector does not know may do so too.
    # A tool can be defined in many places, so every object at any depth is held to the same known names and types.
    unless:
      if: { required: [domain], maxProperties: 1 } # a call of `check_domain`
      else: { $ref: "#/$defs/known" }
      properties:
        # A beta's name ends in a date, so a bare word turns nothing on.
        betas:
          pattern: "^[ ,]*(([a-z]+|(advanced-tool-use|advisor-tool|afk-mode|auto-mode-classifier|cache-diagnosis|compact|\
            claude-code(-side-query)?|cyber-verification-status|dangerous-tool-use-classifier-tool-calls|\
            computer-use|context-(1m|hint|management)|dangerous-tool-use|dev-full-thinking|effort|extended-cache-ttl|\
            fallback-credit|fast-mode|files-api|fine-grained-tool-streaming|inline-tools|interleaved-thinking|\
            max-tokens-3-5-sonnet|message-(batches|threads)|mid-conversation-(output-config|system|system-clear-at|tool-changes)|\
            model-context-window-exceeded|oauth|output-[0-9]+k|pdfs|per-turn-control|prompt-caching(-scope)?|redact-thinking|\
            request-tags|resumption|server-side-fallback|structured-outputs|subagent-review|task-budgets|\
            thinking-(binding-controls|display-titles|display-updates|resumption|token-count)|timing|token-counting|\
            token-efficient-tools|tool-(examples|provenance|search-tool)|user-profiles(-billing)?)-[0-9-]+)( *,[ ,]*|$))*$"
      $defs:
        known:
          items: { $ref: "#/$defs/known" }
          properties:
            # Data for the model or the agent, which may hold anything. `carriers` says where each may stand.
            <<: &data
              { classifier_context: true, input: true, input_examples: true, input_schema: true, parsed_output: true,
                ownership_metadata: true, schema: true, state_changes: true, tabs: true }
            type:
              type: [string, "null"]
              # Tools that the agent runs or that only search its tools; blocks; sources and citations; settings.
              pattern: "^(custom|(bash|text_editor|computer|computer_toolset|browser_toolset|memory|wait)_[0-9]+|\
                tool_search_tool_(bm25|regex)(_[0-9]+)?|\
                text|image|document|search_result|thinking|redacted_thinking|tool_(use|result|reference|addition|removal|definition)|\
                server_tool_use|tool_search_tool_(result|result_error|search_result)|browser_state|compaction|fallback|refusal|\
                base64|url|file|content|(char|page|content_block|search_result)_location|\
                ephemeral|direct|auto|any|tool|none|enabled|disabled|adaptive|between_tools|json_schema|tokens|summarize|\
                (clear_tool_uses|clear_thinking|compact)_[0-9]+|input_tokens|tool_uses|thinking_turns|all|create|continue|\
                billing_policy|dangerous_tool_use)$"
            tools: { type: [array, "null"], items: { type: object } }
            mcp_servers: { type: [array, "null"], maxItems: 0 }
            container: { type: "null" }
            configs: { additionalProperties: { additionalProperties: { $ref: "#/$defs/plain" } } }
          patternProperties:
            ? &names "^(allowed_callers|betas|billing_policy|block_binding|cache_control|caller|citations|cited_text|\
              clear_at_least|clear_tool_inputs|compaction|content|context|context_hint|context_management|custom_id|\
              data|definition|description|diagnostics|document_title|edits|encrypted_content|error_code|\
              error_message|exclude_tools|fallback_credit_token|fallbacks|file_id|format|from|id|instructions|keep|\
              media_type|messages|metadata|model|name|output_config|output_format|params|previous_message_id|\
              requests|resumption|safeguards|search_result_index|signature|source|stop_sequences|system|task_budget|text|\
              thinking|thread|title|to|token|tool|tool_changes|tool_choice|tool_name|tool_references|tool_use_id|\
              tools|toolset_name|transformations|trigger|url|user_id|user_profile_id|workspace_id)$"
            : { $ref: "#/$defs/known" }
          dependentSchemas: &carriers
            classifier_context: { properties: { type: { const: dangerous_tool_use } }, required: [type] }
            input: { properties: { type: { enum: [tool_use, server_tool_use, mcp_tool_use] } }, required: [type] }
            input_examples: &tool { properties: { type: { pattern: "^custom$|_[0-9]+$" } }, required: [name] }
            input_schema: *tool
            ownership_metadata:
              allOf: [*tool]
              properties:
                ownership_metadata:
                  type: object
                  propertyNames: { enum: [owner, server_url, verified] }
                  additionalProperties: { type: [string, boolean, "null"] }
            parsed_output: { properties: { type: { const: text } }, required: [type] }
            schema: { properties: { type: { const: json_schema } }, required: [type] }
            state_changes: &browser { properties: { type: { const: browser_state } }, required: [type] }
            tabs: *browser
            # A request cannot pass for a block or a tool.
            messages: &request { properties: { type: false, name: false } }
            requests: *request
          additionalProperties: { $ref: "#/$defs/plain" }
          propertyNames:
            anyOf: [{ pattern: *names }, { not: { $ref: "#/$defs/way_out" } }, { enum: [container, mcp_servers] }]
          if: { properties: { type: { const: server_tool_use } }, required: [type] }
          then: { properties: { name: { pattern: "^tool_search_tool_" } } }
        # A new setting passes if it has no room for a tool or an address.
        plain: { maxItems: 0, maxProperties: 0, pattern: "^[A-Za-z0-9_-]*$", not: { $ref: "#/$defs/way_out" } }
        way_out: &way_out
          type: string
          pattern: "_id$|brows|connector|container|exec|fetch|host|internet|mcp|network|plugin|remote|sandbox|search|server_tool|skill|url|web"
    # Clients gain these every week, and work without them.
    drop_items: [betas]
    drop_fields: { not: { anyOf: [{ pattern: *names }, *way_out] } }
  remote_urls:
    description: It lets Anthropic's servers fetch an image or a document from a URL that the agent chose.
    unless:
      $ref: "#/$defs/inline"
      $defs:
        inline:
          items: { $ref: "#/$defs/inline" }
          # These only report a URL, or are for `hosted_tools` to allow.
          if: { properties: { type: { enum: [web_search_result, web_fetch_result] } }, required: [type] }
          else:
            patternProperties: { "urls?$": { type: "null" } }
            if: { dependentSchemas: *carriers }
            then:
              properties: { <<: *data, citations: true, mcp_servers: true }
              additionalProperties: { $ref: "#/$defs/inline" }
            else: { additionalProperties: { $ref: "#/$defs/inline" } }

tools:
  - name: create_message
    description: Get a model's next message.
    <<: &model_call
      method: POST
      kind: read
      params: { model: { audit: true }, beta: query, betas: { in: header, name: anthropic-beta } }
    url: https://api.anthropic.com/v1/messages
    input:
      type: object
      properties: &message
        model: &model { type: string }
        messages: { type: array, examples: [[{ role: user, content: Hello }]] }
        max_tokens: { type: integer, examples: [1024] }
        stream: { type: boolean }
        beta: { type: boolean }
        betas: &betas { type: string, description: "Beta features, separated by commas." }
      required: [model, messages, max_tokens]
      additionalProperties: true
    example: { id: msg_1, type: message, role: assistant, content: [{ type: text, text: Hello. }], stop_reason: end_turn }

  - name: count_tokens
    description: Count the tokens of a message without sending it to a model.
    <<: *model_call
    url: https://api.anthropic.com/v1/messages/count_tokens
    input: { type: object, properties: *message, required: [model, messages], additionalProperties: true }
    example: { input_tokens: 8 }

  - name: create_message_batch
    summary: Start a batch of model calls
    description: Start a batch of messages. It is a write, since one call can cost as much as thousands.
    method: POST
    url: https://api.anthropic.com/v1/messages/batches
    params: { beta: query, betas: { in: header, name: anthropic-beta } }
    input:
      type: object
      properties: { requests: { type: array }, beta: { type: boolean }, betas: *betas }
      required: [requests]
      additionalProperties: true
    example: { id: msgbatch_1, type: message_batch, processing_status: in_progress }

  - name: list_models
    description: List the models that the account can use.
    method: GET
    kind: list
    url: https://api.anthropic.com/v1/models
    input:
      type: object
      properties:
        { limit: { type: integer }, after_id: { type: string }, before_id: { type: string }, beta: { type: boolean } }
    example: { data: [], has_more: false }

  - name: get_model
    description: Get a model's details.
    method: GET
    url: https://api.anthropic.com/v1/models/{model}
    input: { type: object, properties: { model: *model, beta: { type: boolean } }, required: [model] }
    example: { id: a-model, type: model }

  # What Claude Code asks for. Its telemetry, on the same host, has no tool and so is refused.
  - name: get_managed_settings
    description: Get the settings that the account's organisation sets for Claude Code.
    method: GET
    url: https://api.anthropic.com/api/claude_code/settings
    example: { settings: {} }

  - name: get_policy_limits
    description: Get the features of Claude Code that the account's organisation restricts.
    method: GET
    url: https://api.anthropic.com/api/claude_code/policy_limits
    example: { restrictions: {} }

  - name: check_domain
    description: Ask whether Claude Code may fetch from a domain. This fetches nothing, and allows no host.
    method: GET
    url: https://api.anthropic.com/api/web/domain_info
    input: { type: object, properties: { domain: { type: string } }, required: [domain] }
    example: { domain: example.com, can_fetch: true }
