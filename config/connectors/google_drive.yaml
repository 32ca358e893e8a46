# Google Drive v3. Arguments have the names in Google's discovery document.
schema: 1
id: google_drive
name: Google Drive
description: Find, read, upload, comment on and share files and documents in Google Drive.
category: productivity
hosts: [www.googleapis.com]
auth:
  type: oauth2
  token_url: https://oauth2.googleapis.com/token
  client_auth: body
  fields:
    - { key: client_id, type: text, env: GOOGLE_CLIENT_ID }
    - { key: client_secret, type: secret, required: false, env: GOOGLE_CLIENT_SECRET }
    - { key: refresh_token, type: secret, env: GOOGLE_REFRESH_TOKEN }
  verify: { url: "https://www.googleapis.com/drive/v3/about?fields=user", account: [/user/emailAddress] }
  consent:
    authorize_url: https://accounts.google.com/o/oauth2/v2/auth
    params: { access_type: offline, prompt: consent }
targets:
  file: { value: "{fileId}", pattern: &id_pattern '^[A-Za-z0-9_-]+$' }
  folder: { value: "{parents}", pattern: *id_pattern }
scope_includes:
  https://www.googleapis.com/auth/drive:
    - https://www.googleapis.com/auth/drive.readonly
    - https://www.googleapis.com/auth/drive.metadata
    - https://www.googleapis.com/auth/drive.file
  https://www.googleapis.com/auth/drive.readonly: [https://www.googleapis.com/auth/drive.metadata.readonly]
  https://www.googleapis.com/auth/drive.metadata: [https://www.googleapis.com/auth/drive.metadata.readonly]

tools:
  - name: list_files
    summary: Search Drive[ for {q}]
    description: Search for files and folders, or list a folder.
    <<: &read_metadata { method: GET, scopes: [https://www.googleapis.com/auth/drive.metadata.readonly] }
    kind: list
    url: https://www.googleapis.com/drive/v3/files
    paging: { <<: &by_token { argument: pageToken, next: /nextPageToken }, items: /files }
    input:
      type: object
      properties:
        <<: &paging
          <<: &standard
            fields: &fields { type: string, description: "The parts of the response to return, or `*` for all." }
            alt: &alt { const: json, description: Google's client libraries add this. }
          pageSize: { type: integer, minimum: 1, maximum: 1000 }
          pageToken: { type: string }
        q: { type: string, description: "Such as `name contains 'budget'`, or `'FOLDER_ID' in parents`." }
        orderBy: { type: string, description: Such as `modifiedTime desc`. }
        corpora: { type: string, enum: [user, domain, drive, allDrives] }
        driveId: { type: string }
        spaces: { type: string }
        includeItemsFromAllDrives: { type: boolean }
        supportsAllDrives: &shared { type: boolean, description: Needed for what is in a shared drive. }
    example: { files: [&a_file { id: 1AbCdEfGhIj, name: Plan, mimeType: application/vnd.google-apps.document }] }

  - name: get_file
    summary: Read the details of the file {fileId}
    description: Get a file's name, type and other details, without its content.
    <<: *read_metadata
    kind: read
    url: https://www.googleapis.com/drive/v3/files/{fileId}
    input:
      type: object
      properties: &one_file
        <<: *standard
        fileId: &file
          type: string
          description: The part of the file's address after `/d/`.
          pattern: *id_pattern
          examples: [1AbCdEfGhIj]
          audit: true
        supportsAllDrives: *shared
      required: [fileId]
    example: *a_file

  - name: download_file
    summary: &read_summary { text: "Read the file {fileId}[, {/name}]", lookup: &its_name { tool: get_file } }
    description: Get an uploaded file's content. For Google's own documents, use export_file.
    <<: &read { method: GET, kind: read, scopes: [https://www.googleapis.com/auth/drive.readonly] }
    url: https://www.googleapis.com/drive/v3/files/{fileId}
    query: { alt: media }
    input: { type: object, properties: { fileId: *file, supportsAllDrives: *shared }, required: [fileId] }
    example: "hello\n"

  - name: export_file
    summary: *read_summary
    description: Get a Google document, spreadsheet or presentation in another format.
    <<: *read
    url: https://www.googleapis.com/drive/v3/files/{fileId}/export
    input:
      type: object
      properties:
        fileId: *file
        mimeType: { type: string, description: "Also `text/csv` or `application/pdf`.", examples: [text/markdown] }
        alt: { enum: [json, media], description: Google's client libraries add this. }
      required: [fileId, mimeType]
    example: "# Plan\n"

  - name: create_file
    summary: "Create {name}[ in the folder {parents}]"
    description: Create a folder, or an empty file or document. write_file then gives it content.
    method: POST
    kind: write
    scopes: [https://www.googleapis.com/auth/drive.file]
    routine: true
    url: https://www.googleapis.com/drive/v3/files
    input:
      type: object
      properties:
        <<: *standard
        supportsAllDrives: *shared
        name: &name { type: string, examples: [Notes] }
        mimeType: { type: string, description: "For a folder, `application/vnd.google-apps.folder`." }
        description: { type: string }
        parents: &parents
          type: array
          description: The id of its folder. Everyone with access to that gets access to the file.
          items: { type: string, pattern: *id_pattern }
          minItems: 1
          maxItems: 1
          audit: true
      required: [name]
    params: &in_query { fields: query, alt: query, supportsAllDrives: query }
    example: *a_file

  # Not routine: to convert HTML into a document, Google fetches the images that it names.
  - name: write_file
    summary: { text: "Replace the content of the file {fileId}[, {/name}]", lookup: *its_name }
    description: Replace a file's whole content. Text or Markdown that is written to a Google document is converted.
    method: PATCH
    kind: write
    scopes: [https://www.googleapis.com/auth/drive]
    url: https://www.googleapis.com/upload/drive/v3/files/{fileId}
    query: { uploadType: media }
    body: { type: raw, from: content }
    input:
      type: object
      properties:
        <<: *one_file
        content: { type: string, examples: ["hello\n"] }
        contentType: { type: string, default: text/plain }
      required: [fileId, content]
    params: { <<: *in_query, contentType: &content_type { in: header, name: Content-Type } }
    example: *a_file

  - name: upload_file
    summary: Upload a file to the folder that its own details name
    description: Upload a new file's details and content in one `multipart/related` body, as Google's client libraries do.
    method: POST
    kind: write
    scopes: [https://www.googleapis.com/auth/drive.file]
    targets: unknown
    url: https://www.googleapis.com/upload/drive/v3/files
    query: { uploadType: multipart }
    body: { type: raw, from: content }
    input:
      type: object
      properties:
        <<: *standard
        supportsAllDrives: *shared
        content: { type: string }
        contentType: { type: string, examples: ["multipart/related; boundary=part"] }
      required: [content, contentType]
    params: { <<: *in_query, contentType: *content_type }
    example: *a_file

  - name: update_file
    summary:
      text: "Change the file {fileId}[, {/name}][, renaming it to {name}][, moving it to {addParents}][, with trashed {trashed}]"
      lookup: *its_name
    description: Rename, describe, star or move a file, or take it out of the trash.
    method: PATCH
    kind: write
    scopes: [https://www.googleapis.com/auth/drive.metadata]
    url: https://www.googleapis.com/drive/v3/files/{fileId}
    input:
      type: object
      properties:
        <<: *one_file
        name: *name
        description: { type: string }
        starred: { type: boolean }
        trashed: { type: boolean, enum: [false] }
        addParents: { type: string, description: The id of the folder to move it to., audit: true }
        removeParents: { type: string, description: The id of the folder that it is in., audit: true }
      required: [fileId]
    params: { <<: *in_query, addParents: query, removeParents: query }
    other_targets: { addParents: {}, removeParents: {} }
    routine:
      rule: a routine change neither moves nor restores the file
      when: { properties: { trashed: false, addParents: false, removeParents: false } }
    example: *a_file

  - name: trash_file
    summary: { text: "Move the file {fileId}[, {/name},] to the trash", lookup: *its_name }
    description: Move a file, or a folder with all that it holds, to the trash.
    method: PATCH
    kind: delete
    scopes: [https://www.googleapis.com/auth/drive.metadata]
    url: https://www.googleapis.com/drive/v3/files/{fileId}
    input: { type: object, properties: { <<: *one_file, trashed: { type: boolean, enum: [true] } }, required: [fileId, trashed] }
    params: *in_query
    example: *a_file

  - name: copy_file
    summary: { text: "Copy the file {fileId}[, {/name},][ to the folder {parents}]", lookup: *its_name }
    description: Copy a file.
    method: POST
    kind: write
    scopes: [https://www.googleapis.com/auth/drive]
    url: https://www.googleapis.com/drive/v3/files/{fileId}/copy
    input: { type: object, properties: { <<: *one_file, name: *name, parents: *parents }, required: [fileId] }
    params: *in_query
    other_targets: { parents: {} }
    example: *a_file

  - name: list_comments
    summary: Read the comments on the file {fileId}
    description: List a file's comments, with their replies.
    <<: *read
    kind: list
    url: https://www.googleapis.com/drive/v3/files/{fileId}/comments
    paging: { <<: *by_token, items: /comments }
    # Google refuses a request about comments that has no `fields`.
    input:
      type: object
      properties: { <<: *paging, fileId: *file, fields: &all_fields { <<: *fields, default: "*" } }
      required: [fileId]
    example: { comments: [&a_comment { id: AAAA1, content: Looks good. }] }

  - name: create_comment
    summary: { text: "Comment on the file {fileId}[, {/name}]", lookup: *its_name }
    description: Comment on a file as a whole.
    url: https://www.googleapis.com/drive/v3/files/{fileId}/comments
    <<: &comment
      method: POST
      kind: send
      scopes: [https://www.googleapis.com/auth/drive]
      params: { fields: query, alt: query }
      # Google emails a comment to any address that it mentions.
      routine: { rule: a routine comment mentions no address, when: { properties: { content: { not: { pattern: "[@＠]" } } } } }
    input:
      type: object
      properties: &comment_fields
        alt: *alt
        fields: *all_fields
        fileId: *file
        content: { type: string, examples: [Looks good.] }
      required: [fileId, content]
    example: *a_comment

  - name: reply_to_comment
    summary: { text: "Reply to a comment on the file {fileId}[, {/name}]", lookup: *its_name }
    description: Reply to a comment, and perhaps resolve it.
    url: https://www.googleapis.com/drive/v3/files/{fileId}/comments/{commentId}/replies
    <<: *comment
    input:
      type: object
      properties:
        <<: *comment_fields
        commentId: { type: string, pattern: *id_pattern, examples: [AAAA1], audit: true }
        action: { type: string, enum: [resolve, reopen] }
      required: [fileId, commentId, content]
    example: { id: AAAA2, content: Done. }

  - name: list_permissions
    summary: See who has access to the file {fileId}
    description: List who has access to a file.
    <<: *read_metadata
    kind: list
    url: https://www.googleapis.com/drive/v3/files/{fileId}/permissions
    paging: { <<: *by_token, items: /permissions }
    input: { type: object, properties: { <<: *paging, fileId: *file, supportsAllDrives: *shared }, required: [fileId] }
    example: { permissions: [&a_permission { id: "0123", type: user, role: reader }] }

  - name: share_file
    summary:
      text: "Share the file {fileId}[, {/name},] as {role} with {type}[ {emailAddress}][ {domain}]"
      lookup: *its_name
    description: Give a person, a group, a domain or anyone with the link access to a file. It cannot change the owner.
    method: POST
    kind: send
    scopes: [https://www.googleapis.com/auth/drive]
    url: https://www.googleapis.com/drive/v3/files/{fileId}/permissions
    input:
      type: object
      properties:
        <<: *one_file
        role: { type: string, enum: [reader, commenter, writer], audit: true }
        type: { type: string, enum: [user, group, domain, anyone], audit: true }
        emailAddress: { type: string, audit: true }
        domain: { type: string, audit: true }
        sendNotificationEmail: { type: boolean }
        emailMessage: { type: string }
      required: [fileId, role, type]
    params: { <<: *in_query, sendNotificationEmail: query, emailMessage: query }
    example: *a_permission

  - name: unshare_file
    summary: { text: "Remove the permission {permissionId} from the file {fileId}[, {/name}]", lookup: *its_name }
    description: Take away someone's access to a file.
    method: DELETE
    kind: delete
    scopes: [https://www.googleapis.com/auth/drive]
    url: https://www.googleapis.com/drive/v3/files/{fileId}/permissions/{permissionId}
    input:
      type: object
      properties: { <<: *one_file, permissionId: { type: string, pattern: *id_pattern, examples: ["0123"], audit: true } }
      required: [fileId, permissionId]
    params: *in_query
    example: {}
