# For an API that nobody has declared. A call goes only to a host that both the grant and its credential name.
schema: 1
id: http
name: HTTP
description: Plain requests to the granted hosts.
category: general
hosts_from_grant: true
auth:
  # A credential may bring an `auth` of its own in place of this one.
  type: bearer
  fields:
    - { key: token, label: Bearer token, type: secret, required: false }
tools:
  - name: get
    description: Send a GET.
    method: GET
    input:
      type: object
      properties: &without_body
        url: { type: string, description: The whole URL., examples: ["https://api.example/things"] }
        query:
          type: object
          description: Parameters to add to the URL's query. A list repeats its parameter.
          additionalProperties: { type: [string, number, boolean, array] }
        headers:
          type: object
          description: Headers to send. The credential is added for you.
          additionalProperties: { type: [string, number] }
      required: [url]
    params: &params
      url: url
      query: { in: query, spread: true }
      headers: { in: header, spread: true }

  - name: post
    description: Send a POST.
    method: POST
    input: &with_body
      type: object
      properties:
        <<: *without_body
        body:
          description: A string is sent as it is, anything else as JSON. With a form Content-Type, an object is sent as a form.
      required: [url]
    params: *params
    body: &body { type: auto, from: body }

  - { name: put, description: Send a PUT., method: PUT, input: *with_body, params: *params, body: *body }
  - { name: patch, description: Send a PATCH., method: PATCH, input: *with_body, params: *params, body: *body }
  - { name: delete, description: Send a DELETE., method: DELETE, input: *with_body, params: *params, body: *body }
