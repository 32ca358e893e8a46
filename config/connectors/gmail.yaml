# Gmail v1, for the connected account's own mailbox. Arguments have the names in Google's discovery document.
#
# There is nothing for settings: a filter or a forwarding address would go on sending mail after the agent has ended.
schema: 1
id: gmail
name: Gmail
description: Search, read, label, draft and send email in the connected Gmail account.
category: communication
hosts: [gmail.googleapis.com]
auth:
  type: oauth2
  token_url: https://oauth2.googleapis.com/token
  client_auth: body
  fields:
    - { key: client_id, type: text, env: GOOGLE_CLIENT_ID }
    - { key: client_secret, type: secret, required: false, env: GOOGLE_CLIENT_SECRET }
    - { key: refresh_token, type: secret, env: GOOGLE_REFRESH_TOKEN }
  # No request is open to every scope, and a 403 shows only that the token has others.
  verify: { url: "https://gmail.googleapis.com/gmail/v1/users/me/labels", refused: [401] }
  consent:
    authorize_url: https://accounts.google.com/o/oauth2/v2/auth
    params: { access_type: offline, prompt: consent }
targets:
  recipient: { value: "{to}", ignore_case: true, pattern: '^[^@\s]+@[^@\s]+$' }
  message or thread: { value: "{id}", pattern: '^[0-9a-f]{8,}$' }
  link: &link { value: "{text}", find: '(?i)(https?://|www\.)[^\s<>"]+', pattern: '^([Hh][Tt][Tt][Pp][Ss]?://|www\.)' }
  link in the subject: { <<: *link, value: "{subject}" }
# The discovery document has narrower scopes too, but Google's list of those that an app can ask for does not.
scope_includes:
  https://mail.google.com/: [https://www.googleapis.com/auth/gmail.modify]
  https://www.googleapis.com/auth/gmail.modify:
    - https://www.googleapis.com/auth/gmail.readonly
    - https://www.googleapis.com/auth/gmail.compose
    - https://www.googleapis.com/auth/gmail.labels
  https://www.googleapis.com/auth/gmail.compose: [https://www.googleapis.com/auth/gmail.send]

tools:
  - name: get_profile
    summary: Read the mailbox's address
    description: Get the mailbox's address, and how many messages it has.
    method: GET
    kind: read
    scopes: [https://www.googleapis.com/auth/gmail.readonly]
    targets: none
    url: https://gmail.googleapis.com/gmail/v1/users/me/profile
    input: &no_input
      type: object
      properties: &standard
        fields: { type: string, description: "The parts of the response to return, such as `id,snippet`." }
        alt: &alt { const: json, description: Google's client libraries add this. }
    example: { emailAddress: me@acme.example, messagesTotal: 120 }

  - name: list_messages
    summary: Search the mailbox[ for {q}]
    description: Search for messages, newest first. It gives only ids, for get_message.
    <<: &read { method: GET, scopes: [https://www.googleapis.com/auth/gmail.readonly] }
    kind: list
    url: https://gmail.googleapis.com/gmail/v1/users/me/messages
    paging: { <<: &by_token { argument: pageToken, next: /nextPageToken }, items: /messages }
    input: &search
      type: object
      properties:
        <<: &listing
          <<: *standard
          q: { type: string, description: "As in Gmail's search box, such as `from:ada is:unread`." }
          maxResults: { type: integer, minimum: 1, maximum: 500 }
          pageToken: { type: string }
          includeSpamTrash: { type: boolean }
        labelIds: &labels { type: array, description: "Such as `INBOX`, or ids from list_labels.", items: { type: string } }
    example: { messages: [&ids { id: 18c2f0a1b2c3d4e5, threadId: 18c2f0a1b2c3d4e5 }], resultSizeEstimate: 1 }

  - name: get_message
    summary: Read the message {id}
    description: Get a message. Its text is in base64url, in the `body.data` of `payload` or of its `parts`.
    <<: *read
    kind: read
    url: https://gmail.googleapis.com/gmail/v1/users/me/messages/{id}
    input:
      type: object
      properties:
        <<: *standard
        id: &id { type: string, pattern: '^[0-9a-f]+$', examples: [18c2f0a1b2c3d4e5], audit: true }
        format: &format { type: string, enum: [full, metadata, minimal, raw] }
        metadataHeaders: &header_names { type: array, description: With `format` as `metadata`., items: { type: string } }
      required: [id]
    example: &a_message
      <<: *ids
      labelIds: [INBOX, UNREAD]
      snippet: hello
      payload:
        mimeType: text/plain
        headers: [{ name: From, value: ada@acme.example }, { name: Subject, value: Lunch }]
        body: { size: 6, data: aGVsbG8K }

  - name: get_attachment
    summary: Download an attachment of the message {id}
    description: Get an attachment of a message, in base64url.
    <<: *read
    kind: read
    url: https://gmail.googleapis.com/gmail/v1/users/me/messages/{id}/attachments/{attachmentId}
    input:
      type: object
      properties: { <<: *standard, id: *id, attachmentId: { type: string, pattern: '^[A-Za-z0-9_-]+$' } }
      required: [id, attachmentId]
    example: { size: 6, data: aGVsbG8K }

  - name: list_threads
    summary: Search the mailbox's conversations[ for {q}]
    description: Search for conversations, each with a snippet.
    <<: *read
    kind: list
    url: https://gmail.googleapis.com/gmail/v1/users/me/threads
    paging: { <<: *by_token, items: /threads }
    input: *search
    example: { threads: [{ id: 18c2f0a1b2c3d4e5, snippet: hello }] }

  - name: get_thread
    summary: Read the conversation {id}
    description: Get all messages of a conversation.
    <<: *read
    kind: read
    url: https://gmail.googleapis.com/gmail/v1/users/me/threads/{id}
    input:
      type: object
      properties:
        <<: *standard
        id: *id
        format: { type: string, enum: [full, metadata, minimal] }
        metadataHeaders: *header_names
      required: [id]
    example: { id: 18c2f0a1b2c3d4e5, messages: [*a_message] }

  - name: list_labels
    summary: List the mailbox's labels
    description: List the labels, with their ids.
    method: GET
    kind: list
    scopes: [https://www.googleapis.com/auth/gmail.labels]
    targets: none
    url: https://gmail.googleapis.com/gmail/v1/users/me/labels
    input: *no_input
    example: { labels: [{ id: INBOX, name: INBOX, type: system }] }

  - name: create_label
    summary: Create the label {name}
    description: Create a label.
    method: POST
    kind: write
    scopes: [https://www.googleapis.com/auth/gmail.labels]
    url: https://gmail.googleapis.com/gmail/v1/users/me/labels
    input: { type: object, properties: { <<: *standard, name: { type: string, examples: [Invoices] } }, required: [name] }
    params: &in_query { fields: query, alt: query }
    example: { id: Label_1, name: Invoices, type: user }

  - name: label_message
    summary: "Change the labels of the message {id}[, adding {addLabelIds}][, removing {removeLabelIds}]"
    description: Add or remove a message's labels. Remove `UNREAD` to mark it as read, and `INBOX` to archive it.
    url: https://gmail.googleapis.com/gmail/v1/users/me/messages/{id}/modify
    <<: &relabel
      method: POST
      kind: write
      scopes: [https://www.googleapis.com/auth/gmail.modify]
      input:
        type: object
        properties: { <<: *standard, id: *id, addLabelIds: *labels, removeLabelIds: *labels }
        required: [id]
      params: *in_query
      # Gmail later deletes what has `TRASH` or `SPAM`.
      routine:
        rule: a routine change adds neither `TRASH` nor `SPAM`, nor a category
        when:
          properties: { addLabelIds: { items: { pattern: '^(INBOX|UNREAD|STARRED|IMPORTANT|Label_[0-9]+)$' } } }
    example: *ids

  - name: label_thread
    summary: "Change the labels of the conversation {id}[, adding {addLabelIds}][, removing {removeLabelIds}]"
    description: Add or remove the labels of all messages in a conversation.
    url: https://gmail.googleapis.com/gmail/v1/users/me/threads/{id}/modify
    <<: *relabel
    example: { id: 18c2f0a1b2c3d4e5 }

  - name: trash_message
    summary:
      text: "Move the message {id} to the trash[: {/snippet}]"
      lookup: { tool: get_message, args: { format: minimal } }
    description: Move a message to the trash.
    method: POST
    kind: delete
    scopes: [https://www.googleapis.com/auth/gmail.modify]
    url: https://gmail.googleapis.com/gmail/v1/users/me/messages/{id}/trash
    input: { type: object, properties: { <<: *standard, id: *id }, required: [id] }
    params: *in_query
    example: *ids

  - name: send_message
    summary: "Send the email {subject} to {to}[, with a copy to {cc}][, and a blind copy to {bcc}]"
    description: Send an email in plain text. To reply, give `threadId`, `inReplyTo` and the same subject.
    method: POST
    kind: send
    scopes: [https://www.googleapis.com/auth/gmail.send]
    routine: true
    url: https://gmail.googleapis.com/gmail/v1/users/me/messages/send
    # The patterns keep a value from adding a header or a recipient.
    input: &email
      type: object
      properties:
        to: &addresses
          type: array
          description: Addresses alone, without names.
          items: { type: string, pattern: "^[A-Za-z0-9._+'-]+@[A-Za-z0-9.-]+$", maxLength: 254 }
          minItems: 1
          maxItems: 100
          examples: [[ada@acme.example]]
          audit: true
        cc: *addresses
        bcc: *addresses
        subject: { type: string, pattern: '^[^\x00-\x1f\x7f]*$', maxLength: 900, examples: [Lunch] }
        text: { type: string, maxLength: 200000, examples: ["Is noon good?"] }
        threadId: &thread { type: string, pattern: '^[0-9a-f]+$' }
        inReplyTo:
          type: string
          description: The `Message-ID` header of the message that this answers.
          pattern: '^<[!-;=?-~]+>$'
          maxLength: 900
      required: [to, subject, text]
    other_targets: &copies { cc: {}, bcc: {} }
    shape:
      threadId: .threadId
      raw: &mime |
        def pieces($size): explode as $all | [range(0; $all | length; $size) as $at | $all[$at:$at + $size] | implode];
        def header($name): if . == null then empty else "\($name): \(.)" end;
        def addresses($name): if . == null then empty else join(",\r\n ") | header($name) end;
        def encoded: if test("^[ -~]*$") and (contains("=?") | not) then .
          else pieces(9) | map("=?UTF-8?B?\(@base64)?=") | join("\r\n ") end;
        [ (.to | addresses("To")), (.cc | addresses("Cc")), (.bcc | addresses("Bcc")),
          (.subject | encoded | header("Subject")),
          (.inReplyTo | header("In-Reply-To"), header("References")),
          "MIME-Version: 1.0", "Content-Type: text/plain; charset=UTF-8", "Content-Transfer-Encoding: base64", "",
          (.text | @base64 | pieces(76)[]), "" ]
        | join("\r\n") | @base64 | split("+") | join("-") | split("/") | join("_")
    example: *ids

  - name: send_raw_message
    summary: Send an email to the recipients in its own headers
    description: Send a whole MIME message, as Google's client libraries do. Use it for HTML or attachments.
    method: POST
    kind: send
    scopes: [https://www.googleapis.com/auth/gmail.send]
    targets: unknown
    url: https://gmail.googleapis.com/gmail/v1/users/me/messages/send
    input:
      type: object
      properties:
        <<: *standard
        raw: &raw
          type: string
          description: The message, in base64url.
          contentEncoding: base64url
          pattern: '^[A-Za-z0-9_-]+=*$'
          examples: [VG86IGFkYUBhY21lLmV4YW1wbGUNCg0KaGVsbG8]
        threadId: *thread
      required: [raw]
    params: *in_query
    example: *ids

  - name: list_drafts
    summary: List the drafts
    description: List the ids of drafts.
    <<: *read
    kind: list
    url: https://gmail.googleapis.com/gmail/v1/users/me/drafts
    paging: { <<: *by_token, items: /drafts }
    input: { type: object, properties: *listing }
    example: { drafts: [&a_draft { id: r123, message: *ids }] }

  - name: get_draft
    summary: Read the draft {draftId}
    description: Get a draft, with its message.
    <<: *read
    kind: read
    url: https://gmail.googleapis.com/gmail/v1/users/me/drafts/{draftId}
    input:
      type: object
      properties:
        <<: *standard
        draftId: &draft { type: string, pattern: '^[A-Za-z0-9_-]+$', examples: [r123], audit: true }
        format: *format
      required: [draftId]
    example: *a_draft

  # A draft can change between its approval and its sending, so no tool sends one.
  - name: create_draft
    summary: "Draft the email {subject} to {to}[, with a copy to {cc}][, and a blind copy to {bcc}]"
    description: Save an email in plain text as a draft, for a person to send.
    <<: &draft_write
      method: POST
      kind: write
      scopes: [https://www.googleapis.com/auth/gmail.compose]
      url: https://gmail.googleapis.com/gmail/v1/users/me/drafts
    routine: true
    input: *email
    other_targets: *copies
    shape: { threadId: .threadId, raw: *mime }
    params: &in_message { raw: { at: message.raw }, threadId: { at: message.threadId } }
    example: *a_draft

  - name: create_raw_draft
    summary: Draft an email to the recipients in its own headers
    description: Save a whole MIME message as a draft.
    <<: *draft_write
    targets: unknown
    input: { type: object, properties: { <<: *standard, raw: *raw, threadId: *thread }, required: [raw] }
    params: { <<: [*in_query, *in_message] }
    example: *a_draft

  - name: delete_draft
    summary: Delete the draft {draftId} for good
    description: Delete a draft. It does not go to the trash.
    method: DELETE
    kind: delete
    scopes: [https://www.googleapis.com/auth/gmail.compose]
    url: https://gmail.googleapis.com/gmail/v1/users/me/drafts/{draftId}
    input: { type: object, properties: { alt: *alt, draftId: *draft }, required: [draftId] }
    params: { alt: query }
    example: {}
