# The Anthropic API, for the agent's own model calls. They are reads, with a ceiling of their own.
# Arguments that are not named here are passed on: the API gains them faster than a declaration could.
schema: 1
id: anthropic
name: Anthropic
description: Anthropic's language models.
category: models
hosts: [api.anthropic.com]
max_calls: 10000
auth:
  type: header
  fields: [{ key: token, label: API key, type: secret, required: true, env: ANTHROPIC_API_KEY }]
  headers: { x-api-key: "{token}", anthropic-version: "2023-06-01" }
  verify: { method: GET, url: "https://api.anthropic.com/v1/models", refused: [401] }

opt_in:
  hosted_tools:
    description: >-
      It lets Anthropic's servers search and fetch the web, call MCP servers and run code for the agent, which the
      gateway cannot see.
    unless:
      properties:
        tools:
          items:
            properties:
              type: { pattern: '^(custom|(bash|text_editor|computer|memory|tool_search_tool_[a-z0-9]+)_[0-9]+)$' }
        mcp_servers: { maxItems: 0, type: [array, "null"] }
        container: { type: "null" }
  remote_urls:
    description: It lets Anthropic's servers fetch an image or a document from a URL that the agent chose.
    unless:
      properties: { messages: { $ref: "#/$defs/inline" }, system: { $ref: "#/$defs/inline" } }
      $defs:
        inline:
          items: { $ref: "#/$defs/inline" }
          properties:
            content: { $ref: "#/$defs/inline" }
            source: { $ref: "#/$defs/inline", properties: { url: { type: "null" } } }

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
        betas: { type: string, description: "Beta features, separated by commas." }
      required: [model, messages, max_tokens]
      additionalProperties: true
    example: { id: msg_1, type: message, role: assistant, content: [{ type: text, text: Hello. }], stop_reason: end_turn }

  - name: count_tokens
    description: Count the tokens of a message without sending it to a model.
    <<: *model_call
    url: https://api.anthropic.com/v1/messages/count_tokens
    input: { type: object, properties: *message, required: [model, messages], additionalProperties: true }
    example: { input_tokens: 8 }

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
