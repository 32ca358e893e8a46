# Slack's Web API. Its HTTP verbs do not tell reads from writes, so every tool states its kind.
#
# Scopes are those for public channels. Private channels and direct messages need `groups:`, `im:` or `mpim:` ones.
schema: 1
id: slack
name: Slack
description: >-
  Channels, messages and people in a Slack workspace. Lists come in pages: pass `response_metadata.next_cursor` as
  `cursor` until it is empty.
category: communication
hosts: [slack.com]
auth:
  type: bearer
  fields: [{ key: token, label: Bot or user token, type: secret, required: true, env: SLACK_BOT_TOKEN }]
  verify: { method: GET, url: "https://slack.com/api/auth.test", account: [/user, /team] }
  # This installs the app, and gives its bot token.
  consent:
    authorize_url: https://slack.com/oauth/v2/authorize
    token_url: https://slack.com/api/oauth.v2.access
    scope_separator: ","
# Slack's SDKs POST every method, and may repeat their key in the form.
any_encoding: { drop: [token] }
# Slack reports failures with status 200.
error_when: { pointer: /ok, equals: false }
targets:
  channel: { value: "{channel}", pattern: '^[A-Z][A-Z0-9]+$' }

tools:
  - name: get_identity
    summary: Read who the connected account is
    description: Get the connected bot or user, and its workspace.
    method: GET
    kind: read
    targets: none
    url: https://slack.com/api/auth.test
    example: { ok: true, team: Acme, team_id: T0123456789, user: agent, user_id: U0123456780 }

  - name: list_channels
    summary: List the channels
    description: List channels, with the ids that the other tools take.
    method: GET
    kind: list
    scopes: ["channels:read"]
    url: https://slack.com/api/conversations.list
    paging: { <<: &by_cursor { argument: cursor, next: /response_metadata/next_cursor }, items: /channels }
    input:
      type: object
      properties:
        <<: &paging
          limit: { type: integer, minimum: 1, maximum: 999, default: 100 }
          cursor: { type: string }
        types:
          type: array
          description: Public channels if omitted.
          items: { type: string, enum: [public_channel, private_channel, mpim, im] }
        exclude_archived: { type: boolean }
        team_id: &team { type: string, description: "The workspace, for an app that a whole organization installed." }
    params: { types: { in: query, explode: false } }
    example: { ok: true, channels: [{ id: C0123456789, name: general }], response_metadata: &end { next_cursor: "" } }

  - name: list_messages
    summary: Read the messages of {channel}
    description: List a channel's messages, newest first, without the replies in their threads.
    method: GET
    kind: list
    scopes: ["channels:history"]
    url: https://slack.com/api/conversations.history
    paging: { <<: *by_cursor, items: /messages }
    input:
      type: object
      properties:
        <<: *paging
        # Some methods also take a name. With ids alone, a channel has one spelling in limits and records.
        channel: &channel
          type: string
          description: The channel's id, not its name.
          pattern: '^[A-Z][A-Z0-9]+$'
          examples: [C0123456789]
          audit: true
        oldest: &time { type: string, description: "Seconds since 1970, or a message's `ts`." }
        latest: *time
        inclusive: &inclusive { type: boolean, description: Also the messages at exactly `oldest` and `latest`. }
      required: [channel]
    example: &messages
      ok: true
      messages: [{ type: message, user: U0123456789, text: The build is green., ts: "1700000000.000100" }]
      response_metadata: *end

  - name: list_replies
    summary: Read the thread {ts} in {channel}
    description: List a thread's messages, oldest first.
    method: GET
    kind: list
    scopes: ["channels:history"]
    url: https://slack.com/api/conversations.replies
    paging: { <<: *by_cursor, items: /messages }
    input:
      type: object
      properties:
        <<: *paging
        channel: *channel
        ts: &ts
          type: string
          description: A message's `ts`.
          pattern: '^[0-9]+\.[0-9]+$'
          examples: ["1700000000.000100"]
          audit: true
        oldest: *time
        latest: *time
        inclusive: *inclusive
      required: [channel, ts]
    example: *messages

  - name: get_channel
    summary: Read the details of {channel}
    description: Get a channel's name, topic and purpose.
    method: GET
    kind: read
    scopes: ["channels:read"]
    url: https://slack.com/api/conversations.info
    input: { type: object, properties: { channel: *channel, include_num_members: { type: boolean } }, required: [channel] }
    example: { ok: true, channel: { id: C0123456789, name: general } }

  - name: list_members
    summary: List the members of {channel}
    description: List the ids of a channel's members.
    method: GET
    kind: list
    scopes: ["channels:read"]
    url: https://slack.com/api/conversations.members
    paging: { <<: *by_cursor, items: /members }
    input: { type: object, properties: { <<: *paging, channel: *channel }, required: [channel] }
    example: { ok: true, members: [U0123456789], response_metadata: *end }

  - name: get_permalink
    summary: Get a link to the message {message_ts} in {channel}
    description: Get the URL of a message.
    method: GET
    kind: read
    url: https://slack.com/api/chat.getPermalink
    input: { type: object, properties: { channel: *channel, message_ts: *ts }, required: [channel, message_ts] }
    example: { ok: true, permalink: "https://acme.slack.com/archives/C0123456789/p1700000000000100" }

  - name: list_users
    summary: List all people and bots
    description: List the workspace's people and bots.
    method: GET
    kind: list
    scopes: ["users:read"]
    url: https://slack.com/api/users.list
    paging: { <<: *by_cursor, items: /members }
    input: { type: object, properties: { <<: *paging, team_id: *team } }
    example: { ok: true, members: [&a_user { id: U0123456789, name: ada }], response_metadata: *end }

  - name: get_user
    summary: Read the profile of {user}
    description: Get the name and profile behind a user's id.
    method: GET
    kind: read
    scopes: ["users:read"]
    url: https://slack.com/api/users.info
    input:
      type: object
      properties: { user: { type: string, pattern: '^[A-Z][A-Z0-9]+$', examples: [U0123456789], audit: true } }
      required: [user]
    example: { ok: true, user: *a_user }

  - name: find_user
    summary: Find the person with the address {email}
    description: Get the person who has an email address.
    method: GET
    kind: read
    scopes: ["users:read", "users:read.email"]
    url: https://slack.com/api/users.lookupByEmail
    input: { type: object, properties: { email: { type: string, examples: [ada@acme.example] } }, required: [email] }
    example: { ok: true, user: *a_user }

  - name: post_message
    summary: Post a message to {channel}[, in the thread {thread_ts}]
    description: Post a message to a channel, or with `thread_ts` to a thread. Links get no preview.
    method: POST
    kind: send
    scopes: ["chat:write"]
    routine: true
    url: https://slack.com/api/chat.postMessage
    # For a preview Slack fetches the link, which would carry whatever the guest wrote in it to any host.
    body: { content_type: &json "application/json; charset=utf-8", fields: { unfurl_links: false, unfurl_media: false } }
    input:
      type: object
      properties:
        channel: *channel
        text: &text { type: string, description: In Slack's `mrkdwn`., minLength: 1, maxLength: 40000 }
        blocks: &blocks
          type: array
          description: A Block Kit layout, with no image or video by URL. `text` is then what a notification shows.
          items: { $ref: "#/$defs/fetches_nothing" }
        thread_ts: *ts
        reply_broadcast: { type: boolean, description: Show a reply in the channel too. }
        mrkdwn: { type: boolean }
      required: [channel, text]
      $defs: &defs
        # Slack fetches `image_url`, `video_url` and the like. A plain `url` is a link that someone must click.
        fetches_nothing:
          propertyNames: { not: { pattern: '_[Uu][Rr][Ll]$' } }
          additionalProperties: { $ref: "#/$defs/fetches_nothing" }
          items: { $ref: "#/$defs/fetches_nothing" }
    example: &posted { ok: true, channel: C0123456789, ts: "1700000000.000200" }

  # Not routine: this method has no way to turn previews off.
  - name: update_message
    summary: Rewrite the message {ts} in {channel}
    description: Replace the text of a message that the connected account posted.
    method: POST
    kind: write
    scopes: ["chat:write"]
    url: https://slack.com/api/chat.update
    body: { content_type: *json }
    input:
      type: object
      properties: { channel: *channel, ts: *ts, text: *text, blocks: *blocks }
      required: [channel, ts, text]
      $defs: *defs
    example: *posted

  - name: delete_message
    summary: Delete the message {ts} in {channel}
    description: Delete a message that the connected account posted.
    method: POST
    kind: delete
    scopes: ["chat:write"]
    url: https://slack.com/api/chat.delete
    body: { content_type: *json }
    input: { type: object, properties: { channel: *channel, ts: *ts }, required: [channel, ts] }
    example: *posted

  - name: add_reaction
    summary: React with {name} to the message {ts} in {channel}
    description: React to a message with an emoji.
    method: POST
    kind: write
    scopes: ["reactions:write"]
    routine: true
    url: https://slack.com/api/reactions.add
    body: { content_type: *json }
    input: &reaction
      type: object
      properties:
        channel: *channel
        ts: *ts
        name: { type: string, description: "The emoji's name, without colons.", examples: [thumbsup] }
      required: [channel, ts, name]
    params: { ts: { name: timestamp } }
    example: { ok: true }

  - name: remove_reaction
    summary: Take back the reaction {name} to the message {ts} in {channel}
    description: Take back one of the connected account's own reactions.
    method: POST
    kind: write
    scopes: ["reactions:write"]
    routine: true
    url: https://slack.com/api/reactions.remove
    body: { content_type: *json }
    input: *reaction
    params: { ts: { name: timestamp } }
    example: { ok: true }
