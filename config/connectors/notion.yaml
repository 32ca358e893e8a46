# Notion's API. An integration's capabilities take the place of scopes, and it sees only the pages shared with it.
schema: 1
id: notion
name: Notion
description: Pages, databases and comments in a Notion workspace.
category: productivity
hosts: [api.notion.com]
# For `verify`. Each tool's `notion_version` replaces it, since a client expects the responses of its own version.
headers: { Notion-Version: "2026-03-11" }
auth:
  type: bearer
  fields: [{ key: token, label: Integration token, type: secret, env: NOTION_TOKEN, also_env: [NOTION_API_KEY] }]
  verify: { url: "https://api.notion.com/v1/users/me", account: [/name, /bot/workspace_name] }
targets:
  page: { value: "{page_id}", ignore_case: true, pattern: &id_pattern '^[0-9A-Fa-f]{8}(-?[0-9A-Fa-f]{4}){3}-?[0-9A-Fa-f]{12}$' }
  block: { value: "{block_id}", ignore_case: true, pattern: *id_pattern }
  database: { value: "{database_id}", ignore_case: true, pattern: *id_pattern }
  data source: { value: "{data_source_id}", ignore_case: true, pattern: *id_pattern }
opt_in:
  other_pages:
    description: A synced block, or a page's or database's tag in Markdown, shows or moves what is on another page.
    unless:
      $ref: "#/$defs/own"
      $defs:
        own:
          not: { type: string, pattern: '<\s*([Pp][Aa][Gg][Ee]|[Dd][Aa][Tt][Aa][Bb][Aa][Ss][Ee]|[Ss][Yy][Nn][Cc][Ee][Dd])' }
          propertyNames: { not: { const: synced_from } }
          additionalProperties: { $ref: "#/$defs/own" }
          items: { $ref: "#/$defs/own" }

tools:
  - name: get_bot
    summary: Read who the integration is
    description: Get the connected integration, and its workspace's name.
    <<: &read { method: GET, kind: read, params: &params { notion_version: { in: header, name: Notion-Version } } }
    targets: none
    url: https://api.notion.com/v1/users/me
    input:
      type: object
      properties: &common
        notion_version: { type: string, description: The API version., pattern: '^\d{4}-\d\d-\d\d$' }
    example: { object: user, id: &an_id 1a2b3c4d-0000-4000-8000-000000000001, type: bot, name: Agent }

  - name: list_users
    summary: List the workspace's people
    description: List the workspace's people and bots.
    <<: *read
    kind: list
    url: https://api.notion.com/v1/users
    paging: &by_cursor { argument: start_cursor, next: /next_cursor, items: /results }
    input:
      type: object
      properties: &paging
        <<: *common
        start_cursor: { type: string }
        page_size: { type: integer, minimum: 1, maximum: 100 }
    example: { <<: &a_list { object: list, has_more: false, next_cursor: null }, results: [{ id: *an_id, name: Ada }] }

  - name: search
    summary: Search the workspace[ for {query}]
    description: Find pages and data sources by their titles.
    <<: *read
    method: POST
    kind: list
    url: https://api.notion.com/v1/search
    paging: *by_cursor
    input:
      type: object
      properties:
        <<: *paging
        query: { type: string }
        filter: { type: object, examples: [{ property: object, value: page }] }
        sort: { type: object, examples: [{ timestamp: last_edited_time, direction: descending }] }
    example: &pages
      <<: *a_list
      results: [&a_page { object: page, id: *an_id, properties: { title: { title: [{ plain_text: Plan }] } } }]

  - name: get_page
    summary: Read the properties of the page {page_id}
    description: Get a page's title and other properties, without its content.
    <<: *read
    url: https://api.notion.com/v1/pages/{page_id}
    input: &one_page
      type: object
      properties: { <<: *common, page_id: &id { type: string, pattern: *id_pattern, examples: [*an_id], audit: true } }
      required: [page_id]
    example: *a_page

  - name: get_page_markdown
    summary: { text: "Read the page {page_id}[, at {/url}]", lookup: &its_url { tool: get_page } }
    description: Get a page's content as Markdown.
    <<: *read
    url: https://api.notion.com/v1/pages/{page_id}/markdown
    input: *one_page
    example: &markdown { object: page_markdown, id: *an_id, markdown: "# Plan\n", truncated: false }

  - name: list_blocks
    summary: Read the blocks of {page_id}
    description: List the blocks directly within a page, or within the block whose id is given as `page_id`.
    <<: *read
    kind: list
    url: https://api.notion.com/v1/blocks/{page_id}/children
    paging: *by_cursor
    input: &page_list { type: object, properties: { <<: *paging, page_id: *id }, required: [page_id] }
    example: &blocks
      <<: *a_list
      results: [&a_block { object: block, id: *an_id, type: paragraph, paragraph: { rich_text: [{ plain_text: hello }] } }]

  - name: get_database
    summary: Read the database {database_id}
    description: Get a database, with the ids of the data sources that hold its rows.
    <<: *read
    url: https://api.notion.com/v1/databases/{database_id}
    input: { type: object, properties: { <<: *common, database_id: *id }, required: [database_id] }
    example: { object: database, id: *an_id, data_sources: [{ id: *an_id, name: Tasks }] }

  - name: get_data_source
    summary: Read the columns of the data source {data_source_id}
    description: Get the names and types of a data source's columns.
    <<: *read
    url: https://api.notion.com/v1/data_sources/{data_source_id}
    input: { type: object, properties: { <<: *common, data_source_id: *id }, required: [data_source_id] }
    example: { object: data_source, id: *an_id, properties: { Name: { type: title } } }

  - name: query_data_source
    summary: Read the rows of the data source {data_source_id}
    description: List a data source's rows, each of which is a page.
    <<: *read
    method: POST
    kind: list
    url: https://api.notion.com/v1/data_sources/{data_source_id}/query
    paging: *by_cursor
    input:
      type: object
      properties:
        <<: *paging
        data_source_id: *id
        filter: { type: object, examples: [{ property: Done, checkbox: { equals: false } }] }
        sorts: { type: array, items: { type: object }, examples: [[{ property: Name, direction: ascending }]] }
      required: [data_source_id]
    example: *pages

  - name: create_page
    summary: "Create a page[ under the page {page_id}][ in the data source {data_source_id}]"
    description: Create a page under another, or a row in a data source. Give its content as `markdown` or as `children`.
    method: POST
    kind: write
    url: https://api.notion.com/v1/pages
    input:
      type: object
      properties:
        <<: *common
        page_id: *id
        data_source_id: *id
        parent_type: { type: string, enum: [page_id, data_source_id] }
        properties: &properties { type: object, description: Values by column. Under a page there is only `title`. }
        markdown: { type: string }
        children: &children
          type: array
          items: { type: object }
          maxItems: 100
          examples: [[{ paragraph: { rich_text: [{ text: { content: hello } }] } }]]
        icon: { type: [object, "null"] }
      oneOf: [{ required: [page_id] }, { required: [data_source_id] }]
      examples: [{ page_id: *an_id, properties: { title: { title: [{ text: { content: Plan } }] } } }]
    params:
      <<: *params
      page_id: { at: parent.page_id }
      data_source_id: { at: parent.data_source_id }
      parent_type: { at: parent.type }
    # Only text and plain values. Notion fetches images, embeds and bookmarks, a relation also changes the page that it
    # names, and a mention notifies someone.
    routine:
      rule: &plain_rule routine content is only text and plain values, with no link, image, mention or relation
      when:
        properties:
          markdown: { not: { pattern: '<|!\[|//' } }
          children: &plain { $ref: "#/$defs/plain" }
          icon: *plain
          properties: &plain_values { additionalProperties: *plain }
        $defs: &plain_defs
          plain:
            propertyNames:
              enum: [
                  object, type, children, rich_text, text, content, annotations, bold, italic, strikethrough, underline,
                  code, color, language, paragraph, heading_1, heading_2, heading_3, bulleted_list_item,
                  numbered_list_item, to_do, checked, toggle, quote, callout, icon, emoji, divider, table, table_width,
                  has_column_header, table_row, cells, title, number, checkbox, select, multi_select, status, name, date,
                  start, end, time_zone,
                ]
            additionalProperties: { $ref: "#/$defs/plain" }
            items: { $ref: "#/$defs/plain" }
    example: *a_page

  - name: update_page
    summary: { text: "Change the page {page_id}[, at {/url}][, with in_trash {in_trash}]", lookup: *its_url }
    description: Change a page's properties, or take it out of the trash.
    <<: &patch { method: PATCH, kind: write, params: *params }
    url: https://api.notion.com/v1/pages/{page_id}
    input:
      type: object
      properties:
        <<: *common
        page_id: *id
        properties: *properties
        icon: { type: [object, "null"] }
        in_trash: { type: boolean, enum: [false] }
      required: [page_id]
    routine:
      rule: a routine change sets only text and plain values, and does not restore the page
      when: { properties: { icon: *plain, properties: *plain_values, in_trash: false }, $defs: *plain_defs }
    example: *a_page

  - name: trash_page
    summary: { text: "Move the page {page_id}[, at {/url},] to the trash", lookup: *its_url }
    description: Move a page, with the pages within it, to the trash.
    <<: *patch
    kind: delete
    url: https://api.notion.com/v1/pages/{page_id}
    input:
      type: object
      properties: { <<: *common, page_id: *id, in_trash: { type: boolean, enum: [true] } }
      required: [page_id, in_trash]
    example: *a_page

  - name: append_blocks
    summary: { text: "Add to the page {page_id}[, at {/url}]", lookup: *its_url }
    description: Add blocks to a page, or to the block whose id is given as `page_id`. They go at the end by default.
    <<: *patch
    url: https://api.notion.com/v1/blocks/{page_id}/children
    input:
      type: object
      properties: { <<: *common, page_id: *id, children: *children, position: { type: object } }
      required: [page_id, children]
    routine: { rule: *plain_rule, when: { properties: { children: *plain }, $defs: *plain_defs } }
    example: *blocks

  # Not routine, and an edit may hold no `<`: one edit can complete a tag or an image that another began.
  - name: edit_page_markdown
    summary: { text: "Rewrite the content of the page {page_id}[, at {/url}]", lookup: *its_url }
    description: Replace a page's whole content, or passages of it. It cannot delete the pages within it.
    <<: *patch
    url: https://api.notion.com/v1/pages/{page_id}/markdown
    input:
      type: object
      properties:
        <<: *common
        page_id: *id
        type: { type: string, enum: [replace_content, update_content] }
        replace_content:
          type: object
          properties: { new_str: { type: string } }
          required: [new_str]
          additionalProperties: false
        update_content:
          type: object
          properties:
            content_updates:
              type: array
              items:
                type: object
                properties:
                  old_str: { type: string }
                  new_str: { type: string, pattern: '^[^<]*$' }
                  replace_all_matches: { type: boolean }
                required: [old_str, new_str]
          required: [content_updates]
          additionalProperties: false
      required: [page_id, type]
      examples: [{ page_id: *an_id, type: replace_content, replace_content: { new_str: "# Plan" } }]
    example: *markdown

  - name: delete_block
    summary: Move the block or page {block_id} to the trash
    description: Move a block, with all that it holds, to the trash.
    method: DELETE
    kind: delete
    url: https://api.notion.com/v1/blocks/{block_id}
    input: { type: object, properties: { <<: *common, block_id: *id }, required: [block_id] }
    params: *params
    example: *a_block

  - name: list_comments
    summary: Read the comments on {page_id}
    description: List the open comments on a page or block.
    <<: *read
    kind: list
    url: https://api.notion.com/v1/comments
    paging: *by_cursor
    input: *page_list
    params: { <<: *params, page_id: { name: block_id } }
    example: { <<: *a_list, results: [&a_comment { object: comment, id: *an_id, rich_text: [{ plain_text: Looks good. }] }] }

  - name: create_comment
    summary: { text: "Comment on the page {page_id}[, at {/url}]", lookup: *its_url }
    description: Comment on a page.
    method: POST
    kind: send
    url: https://api.notion.com/v1/comments
    input:
      type: object
      properties:
        <<: *common
        page_id: *id
        parent_type: { const: page_id }
        rich_text: { type: array, items: { type: object }, examples: [[{ text: { content: Looks good. } }]] }
      required: [page_id, rich_text]
    params: { <<: *params, page_id: { at: parent.page_id }, parent_type: { at: parent.type } }
    routine: { rule: *plain_rule, when: { properties: { rich_text: *plain }, $defs: *plain_defs } }
    example: *a_comment
