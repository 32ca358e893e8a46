# The OpenAI API, for the agent's own model calls. They are reads, with a ceiling of their own.
# Arguments that are not named here are passed on: the API gains them faster than a declaration could.
schema: 1
id: openai
name: OpenAI
description: OpenAI's language and embedding models.
category: models
hosts: [api.openai.com]
max_calls: 10000
auth:
  type: bearer
  fields: [{ key: token, label: API key, type: secret, required: true, env: OPENAI_API_KEY }]
  verify: { method: GET, url: "https://api.openai.com/v1/models", refused: [401] }

opt_in:
  hosted_tools:
    description: >-
      It lets OpenAI's servers search the web, call MCP servers and run code for the agent, which the gateway cannot see.
    unless:
      properties:
        tools: { items: { $ref: "#/$defs/local" } }
        # Tools can come in with the conversation too, or with a prompt that is stored at OpenAI.
        input: { items: { properties: { tools: { items: { $ref: "#/$defs/local" } } } } }
        prompt: { type: "null" }
        web_search_options: { type: "null" }
        model: { not: { pattern: search } }
      $defs:
        local:
          required: [type]
          properties:
            type: { enum: [function, custom, namespace, local_shell, apply_patch] }
            tools: { items: { $ref: "#/$defs/local" } }
  remote_urls:
    description: It lets OpenAI's servers fetch an image or a file from a URL that the agent chose.
    unless:
      properties: { messages: { $ref: "#/$defs/inline" }, input: { $ref: "#/$defs/inline" } }
      $defs:
        inline:
          items: { $ref: "#/$defs/inline" }
          properties:
            content: { $ref: "#/$defs/inline" }
            output: { $ref: "#/$defs/inline" }
            image_url: { pattern: "^data:", properties: { url: { pattern: "^data:" } } }
            file_url: { type: "null" }

tools:
  - name: create_response
    description: Get a model's response.
    <<: &model_call { method: POST, kind: read, params: { model: { audit: true } } }
    url: https://api.openai.com/v1/responses
    input:
      type: object
      properties: { model: &model { type: string }, input: { type: [string, array] }, stream: { type: boolean } }
      required: [model]
      additionalProperties: true
    example:
      id: resp_1
      object: response
      status: completed
      output: [{ type: message, role: assistant, content: [{ type: output_text, text: Hello. }] }]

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
      properties: { model: *model, input: { type: [string, array] } }
      required: [model, input]
      additionalProperties: true
    example: { object: list, data: [{ object: embedding, index: 0, embedding: [0.1, 0.2] }] }

  - name: list_models
    description: List the models that the account can use.
    method: GET
    kind: list
    url: https://api.openai.com/v1/models
    example: { object: list, data: [] }

  - name: get_model
    description: Get a model's details.
    method: GET
    url: https://api.openai.com/v1/models/{model}
    input: { type: object, properties: { model: *model }, required: [model] }
    example: { id: a-model, object: model }
