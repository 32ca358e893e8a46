swagger: "2.0"
info: { title: Notes }
host: notes.example
basePath: /v1
schemes: [https]
produces: [application/json]
securityDefinitions: { basic: { type: basic }, key: { type: apiKey, in: header, name: X-Key } }
security: [{ key: [] }]
paths:
  /notes/{id}.{format}:
    post:
      summary: Change a note.
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - { name: id, in: path, type: string }
        - { name: tags, in: query, type: array, items: { type: string }, collectionFormat: pipes }
        - { name: text, in: formData, type: string, maxLength: 9, required: true }
    patch:
      parameters: [{ name: note, in: body, schema: { $ref: "#/definitions/Note" } }]
definitions:
  Note: { x-nullable: true, additionalProperties: { type: integer, maximum: 5, exclusiveMaximum: true } }
