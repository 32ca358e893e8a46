openapi: 3.1.0
info: { title: Notes, description: "Notes.\n\nMore: <b>text</b>" }
servers: [{ url: "https://{region}.notes.example/v1", variables: { region: { default: eu } } }]
security: [{ oauth: [read] }]
paths:
  /notes/{id}:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      operationId: getNote
      tags: [notes]
      parameters:
        - { name: filter, in: query, style: deepObject, explode: true, schema: { type: object } }
        - { name: X-Trace, in: header, schema: { type: string, pattern: "^[a-z]+$", default: a } }
        - { name: where, in: query, content: { application/json: { schema: { type: array } } } }
      responses: { "200": { content: { application/json: { example: { id: 1 } } } } }
    put:
      deprecated: true
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Note" } } } }
  /files:
    post:
      security: [{ key: [] }]
      requestBody:
        content:
          multipart/form-data:
            schema: { properties: { file: { type: string, format: binary }, tags: { type: array } } }
            encoding: { file: { contentType: image/png } }
components:
  parameters:
    id: { name: id, in: path, required: true, schema: { type: integer, exclusiveMinimum: 0 } }
  schemas:
    Note:
      allOf:
        - { type: object, required: [title], properties: { id: { readOnly: true }, title: { enum: [a, "no"] } } }
        - properties:
            parent: { $ref: "#/components/schemas/Note" }
            due: { nullable: true, oneOf: [{ type: string }, { type: number, multipleOf: 0.5 }] }
  securitySchemes:
    key: { type: apiKey, in: query, name: key }
    oauth: { type: oauth2, flows: { clientCredentials: { tokenUrl: "https://notes.example/token", scopes: { read: Read. } } } }
