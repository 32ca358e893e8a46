# The OpenAI API, for the agent's own model calls. They are reads, with a ceiling of their own.
schema: 1
id: openai
name: OpenAI
description: OpenAI's language and embedding models.
category: models
hosts: [api.openai.com]
login_hosts: [chatgpt.com]
max_calls: 10000
timeout: 10m # as long as the SDKs wait
auth:
  type: bearer
  fields: [{ key: token, label: API key, type: secret, required: true, env: OPENAI_API_KEY }]
  verify: { method: GET, url: "https://api.openai.com/v1/models", refused: [401] }

opt_in:
  hosted_tools:
    description: >-
      It lets OpenAI's servers search the web, call MCP servers and run code for the agent, which the gateway cannot see.
      Any field or item type that the connector does not know may do so too.
    # A tool can be defined in many places, so every object at any depth is held to the same known names and types.
    unless:
      $ref: "#/$defs/known"
      properties:
        betas: { pattern: "^[ ,]*((assistants|responses|responses_websockets)=[a-z0-9-]+( *,[ ,]*|$))*$" }
        # A stored prompt, or a batch's file, holds what the gateway never sees.
        prompt: { type: "null" }
        input_file_id: false
        commands: false # a call of `search_web`
        # A request cannot pass for an item or a tool.
        type: false
        name: false
        role: false
      $defs:
        known:
          items: { $ref: "#/$defs/known" }
          properties:
            # Data for the model or the agent, which may hold anything. `carriers` says where each may stand.
            <<: &data
              { action: true, actions: true, annotations: true, arguments: true, client_metadata: true,
                internal_chat_message_metadata_passthrough: true, logit_bias: true, logprobs: true, metadata: true,
                operation: true, output_schema: true, parameters: true, parsed: true, parsed_arguments: true, schema: true }
            type:
              type: [string, "null"]
              # Tools that the agent runs; their calls; other items; parts of a message; settings.
              pattern: "^(function|custom|namespace|local_shell|shell|local|apply_patch|computer|computer_use(_preview)?|\
                tool_search|video_read|\
                (function|custom_tool|local_shell|shell|apply_patch|computer|video_read|video_metadata)_call(_output)?|\
                tool_search_(call|output)|direct|exit|timeout|computer_screenshot|\
                message|agent_message|reasoning|reasoning_deadline|current_time_reminder|additional_tools|configuration_update|\
                (context_)?compaction|compaction_trigger|item_reference|\
                text|(input|output|summary|reasoning)_text|refusal|encrypted_content|image_url|file|\
                input_(image|file|audio|video_reference)|audio/[a-z0-9]+|\
                allowed_tools|content|grammar|json_object|json_schema)$"
            tools: { type: [array, "null"], items: { type: object, required: [type] } }
            execution: { enum: [client, null] }
            model: { not: { type: string, pattern: search } }
            web_search_options: { type: "null" }
          patternProperties:
            ? &names "^(access_programs|acknowledged_safety_checks|agent|agent_name|allowed_callers|allowed_tools|\
              audio|audio_url|author|background_options|betas|call_id|caller|client_version|comparison_response_id|\
              content|context_management|continuation_id|conversation|current_time|custom|data|deadline|definition|\
              description|encrypted_content|encrypted_function_args|environment|experimental|file|file_data|file_id|\
              file_url|filename|format|frames|function|function_call|functions|grammar|id|image|image_url|include|\
              input|input_audio|instructions|json_schema|message|messages|modalities|model|moderation|name|namespace|\
              outcome|output|path|pending_safety_checks|persistent|policy|prediction|previous_response_id|\
              prompt_cache_breakpoint|prompt_cache_key|prompt_cache_options|reasoning|reasoning_content|recipient|\
              refusal|response_format|routing_key|safety_identifier|skills|stderr|stdout|stop|storage_routing|\
              stream_options|summary|text|tool_call_id|tool_calls|tool_choice|tools|url|user|video_id|voice)$"
            : { $ref: "#/$defs/known" }
          additionalProperties: { $ref: "#/$defs/plain" }
          propertyNames:
            anyOf: [{ not: { $ref: "#/$defs/way_out" } }, { pattern: *names }, { enum: [execution, web_search_options] }]
          # OpenAI runs these unless it is told otherwise.
          if: { properties: { type: { enum: [tool_search, video_read] } }, required: [type] }
          then: { properties: { execution: { const: client } }, required: [execution] }
          dependentSchemas: { skills: { properties: { type: { const: local } }, required: [type] } }
          allOf:
            - dependentSchemas: &carriers
                action: &call { properties: { type: { pattern: _call$ } }, required: [type] }
                actions: *call
                operation: *call
                arguments: { anyOf: [{ properties: { arguments: { type: string } } }, *call] }
                # A chat's functions, their calls and its formats have a name and no type.
                parsed_arguments: { properties: { type: { const: function_call } }, required: [name, arguments] }
                parameters: &function
                  anyOf:
                    - { properties: { type: { enum: [function, tool_search] } }, required: [type] }
                    - { properties: { type: false }, required: [name] }
                output_schema: *function
                schema:
                  properties: { type: { const: json_schema } }
                  anyOf: [{ required: [type] }, { required: [name] }]
                annotations: &output
                  anyOf:
                    - { properties: { type: { enum: [output_text, text] } }, required: [type] }
                    - { properties: { role: { const: assistant } }, required: [role] }
                parsed: *output
                logprobs: { anyOf: [{ properties: { logprobs: { type: [boolean, "null"] } } }, *output] }
                internal_chat_message_metadata_passthrough: { anyOf: [{ required: [type] }, { required: [role] }] }
                # These are flat, and so have no room for a tool.
                metadata:
                  properties:
                    metadata: &flat { maxItems: 0, additionalProperties: { type: [string, number, boolean, "null"] } }
                client_metadata: { properties: { client_metadata: *flat } }
                logit_bias: { properties: { logit_bias: *flat } }
        # A new setting passes if it has no room for a tool or an address.
        plain: { maxItems: 0, maxProperties: 0, pattern: "^[A-Za-z0-9_-]*$", not: { $ref: "#/$defs/way_out" } }
        way_out: &way_out
          type: string
          pattern: "_id$|brows|connector|container|exec|fetch|host|internet|mcp|network|plugin|remote|sandbox|search|server_tool|skill|url|web"
    # Clients gain these every week, and work without them.
    drop_items: [betas]
    drop_fields: { not: { anyOf: [{ pattern: *names }, *way_out, { enum: [prompt, type, role] }] } }
  remote_urls:
    description: It lets OpenAI's servers fetch an image, a sound or a file from a URL that the agent chose.
    unless:
      $ref: "#/$defs/inline"
      properties: { input_file_id: false }
      $defs:
        inline:
          items: { $ref: "#/$defs/inline" }
          properties: { file_data: { not: { type: string, pattern: "://" } } }
          patternProperties: { "^(.*_)?urls?$": { type: [string, object, "null"], pattern: "^data:" } }
          if: { dependentSchemas: *carriers }
          then:
            # The last three only report a URL, or are for `hosted_tools` to allow.
            properties: { <<: *data, outputs: true, results: true, tools: true }
            additionalProperties: { $ref: "#/$defs/inline" }
          else: { additionalProperties: { $ref: "#/$defs/inline" } }

tools:
  - name: create_response
    description: Get a model's response.
    <<: &model_call
      method: POST
      kind: read
      params: { model: { audit: true }, betas: { in: header, name: openai-beta } }
    url: https://api.openai.com/v1/responses
    input:
      type: object
      properties: &response
        model: &model { type: string }
        input: { type: [string, array] }
        stream: { type: boolean }
        betas: &betas { type: string, description: "Beta features, separated by commas." }
      required: [model]
      additionalProperties: true
    example:
      id: resp_1
      object: response
      status: completed
      output: [{ type: message, role: assistant, content: [{ type: output_text, text: Hello. }] }]

  - name: get_response
    description: Get a response that was stored, or that runs in the background.
    method: GET
    url: https://api.openai.com/v1/responses/{id}
    input:
      type: object
      properties:
        id: { type: string }
        stream: { type: boolean }
        starting_after: { type: integer }
        include_obfuscation: { type: boolean }
        include: { type: array, items: { type: string } }
      required: [id]
    params: { include: { in: query, name: "include[]" } }
    example: { id: resp_1, object: response, status: completed, output: [] }

  - name: compact_response
    description: Shorten a conversation.
    <<: *model_call
    url: https://api.openai.com/v1/responses/compact
    input: { type: object, properties: *response, required: [model], additionalProperties: true }
    example: { id: resp_1, object: response.compaction, output: [] }

  - name: count_input_tokens
    description: Count the tokens of a request without sending it to a model.
    <<: *model_call
    url: https://api.openai.com/v1/responses/input_tokens
    input: { type: object, properties: *response, additionalProperties: true }
    example: { object: response.input_tokens, input_tokens: 8 }

  - name: search_web
    description: Have OpenAI search or open web pages, as Codex does. It always needs `hosted_tools`.
    <<: *model_call
    url: https://api.openai.com/v1/alpha/search
    input: &search
      type: object
      properties: { model: *model, commands: { type: object }, betas: *betas }
      required: [commands]
      additionalProperties: true
    example: { output: "" }

  - name: create_chat_completion
    description: Get a model's next message in a chat.
    <<: *model_call
    url: https://api.openai.com/v1/chat/completions
    input:
      type: object
      properties:
        model: *model
        messages: { type: array, examples: [[{ role: user, content: Hello }]] }
        stream: { type: boolean }
        betas: *betas
      required: [model, messages]
      additionalProperties: true
    example:
      id: chatcmpl-1
      object: chat.completion
      choices: [{ index: 0, message: { role: assistant, content: Hello. }, finish_reason: stop }]

  - name: create_embedding
    description: Turn text into vectors.
    <<: *model_call
    url: https://api.openai.com/v1/embeddings
    input:
      type: object
      properties: { model: *model, input: { type: [string, array] }, betas: *betas }
      required: [model, input]
      additionalProperties: true
    example: { object: list, data: [{ object: embedding, index: 0, embedding: [0.1, 0.2] }] }

  - name: create_batch
    summary: Start a batch of calls to {endpoint}, from the file {input_file_id}
    description: Start a batch of the requests in an uploaded file. The gateway cannot see those, so it needs every opt-in.
    method: POST
    url: https://api.openai.com/v1/batches
    input:
      type: object
      properties: { input_file_id: { type: string }, endpoint: { type: string }, completion_window: { type: string } }
      required: [input_file_id, endpoint, completion_window]
      additionalProperties: true
    example: { id: batch_1, object: batch, status: validating }

  - name: list_models
    description: List the models that the account can use.
    method: GET
    kind: list
    url: https://api.openai.com/v1/models
    input: { type: object, properties: { client_version: { type: string } } }
    example: { object: list, data: [] }

  - name: get_model
    description: Get a model's details.
    method: GET
    url: https://api.openai.com/v1/models/{model}
    input: { type: object, properties: { model: *model }, required: [model] }
    example: { id: a-model, object: model }

  # A ChatGPT subscription has its own host. Nothing here reaches the account's chats, apps or cloud tasks.
  - name: chatgpt_create_response
    description: Get a model's response, with a ChatGPT login.
    <<: *model_call
    url: https://chatgpt.com/backend-api/codex/responses
    input: { type: object, properties: *response, required: [model], additionalProperties: true }
    example: { id: resp_1, object: response, status: completed, output: [] }

  - name: chatgpt_compact_response
    description: Shorten a conversation, with a ChatGPT login.
    <<: *model_call
    url: https://chatgpt.com/backend-api/codex/responses/compact
    input: { type: object, properties: *response, required: [model], additionalProperties: true }
    example: { id: resp_1, object: response.compaction, output: [] }

  - name: chatgpt_search_web
    description: Have OpenAI search or open web pages, with a ChatGPT login. It always needs `hosted_tools`.
    <<: *model_call
    url: https://chatgpt.com/backend-api/codex/alpha/search
    input: *search
    example: { output: "" }

  - name: chatgpt_list_models
    description: List the models that Codex can use.
    method: GET
    kind: list
    url: https://chatgpt.com/backend-api/codex/models
    input: { type: object, properties: { client_version: { type: string } } }
    example: { models: [] }

  - name: chatgpt_list_accounts
    description: List a ChatGPT login's workspaces, and where each is served.
    method: GET
    kind: list
    url: https://chatgpt.com/backend-api/wham/accounts/check
    example: { accounts: [] }

  - name: chatgpt_get_managed_settings
    description: Get the settings that a ChatGPT workspace sets for Codex.
    method: GET
    url: https://chatgpt.com/backend-api/wham/config/bundle
    example: {}

  - name: chatgpt_get_usage
    description: Get how much of a ChatGPT plan's limits has been used.
    method: GET
    url: https://chatgpt.com/backend-api/wham/usage
    example: { plan_type: plus }
