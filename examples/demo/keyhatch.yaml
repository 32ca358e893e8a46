# yaml-language-server: $schema=../../config/schemas/config.json
# `run` copies this into a temporary folder, beside the `api-key` and `ca.pem` that the API writes there.
# It fills in API_ADDRESS.
state_dir: state
connectors: [notes.yaml]
credentials:
  notes_key:
    connector: notes
    fields: { token: { file: api-key } }
workspaces:
  demo:
    connectors:
      - connector: notes
        credential: notes_key
        tools: [get_note, whoami] # not delete_note
egress:
  # An address on the right, so no name is looked up. TLS is still verified for notes.example.
  connect_to: { "notes.example:443": "API_ADDRESS" }
  allow_private: [notes.example]
  extra_roots: [ca.pem]
