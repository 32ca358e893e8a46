# yaml-language-server: $schema=../../config/schemas/connector.json
# The API that main.rs serves.
schema: 1
id: notes
name: Notes
description: The team's notes.
hosts: [notes.example]
auth: { type: bearer, fields: [{ key: token, env: NOTES_KEY }] }
tools:
  - name: get_note
    description: Read a note.
    method: GET
    url: https://notes.example/notes/{id}
    input: &note { properties: { id: { type: integer, audit: true } }, required: [id] }

  - name: whoami
    description: Show the connected account.
    method: GET
    url: https://notes.example/whoami

  - name: delete_note
    description: Delete a note.
    method: DELETE
    url: https://notes.example/notes/{id}
    input: *note
