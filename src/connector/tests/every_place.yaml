# Each way of placing an argument that can be read back from a request.
schema: 1
id: api
hosts: [api.example]
auth: { type: bearer }
tools:
  - name: path
    method: GET
    url: https://api.example/path/{text}/v{number}/{list}/{wide}/end
    input:
      properties:
        text: &text { type: string }
        number: &number { type: integer }
        list: &list { type: array, items: *text }
        wide: *text
    params: { wide: { segments: true } }

  - name: thing
    method: GET
    url: https://api.example/things/{id}
    input: { properties: { id: *text } }

  - { name: my_things, method: GET, url: "https://api.example/things/mine" }

  - name: query
    method: GET
    url: https://api.example/query?v=2
    input:
      properties:
        text: *text
        number: *number
        flag: &flag { type: boolean }
        repeated: *list
        comma: *list
        space: *list
        pipe: *list
        tab: *list
        deep: &object { type: object, properties: { a: *text, b: *number, c: *list } }
        json: *object
        exploded: { type: object, properties: { red: *number, green: *text } }
    params:
      flag: { name: is-set }
      comma: { explode: false }
      space: { style: spaceDelimited }
      pipe: { style: pipeDelimited }
      tab: { style: tabDelimited }
      deep: { style: deepObject }
      json: { style: json }

  - name: headers
    method: GET
    url: https://api.example/headers
    headers: { X-Version: "2" }
    input: { properties: { text: *text, number: *number, list: *list } }
    params:
      text: { in: header, name: X-Text }
      number: { in: header, name: X-Number }
      list: { in: header, name: X-List }

  - name: json
    method: POST
    url: https://api.example/json
    input: { properties: { text: *text, flag: *flag, object: *object, title: *text, key: *number } }
    params: { flag: query, title: { at: fields.summary }, key: { at: fields.project.key } }
    body: { fields: { fields: { type: bug } } }

  - name: whole
    method: PUT
    url: https://api.example/json
    input: { properties: { object: *object } }
    body: { from: object }

  - name: form
    method: POST
    url: https://api.example/form
    input: { properties: { text: *text, number: *number, list: *list, object: *object } }
    body: { type: form, fields: { v: 1 } }

  - name: multipart
    method: POST
    url: https://api.example/multipart
    input:
      properties: { file: *text, name: { type: string, pattern: '^[^"\\\r\n]*$' }, text: *text, list: *list }
      required: [file, name]
    params: { file: { filename: "{name}" } }
    body: multipart

  - name: raw
    method: POST
    url: https://api.example/raw
    input: { properties: { text: *text }, required: [text] }
    body: { type: raw, from: text }
