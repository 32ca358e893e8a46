# Google Sheets v4. tests/it/accounts/spreadsheet.rs checks every tool against Google's discovery document.
#
# A tab's name is always quoted, so that it can pass neither for a cell nor for a named range. Values are written RAW:
# text that starts with `=` would otherwise become a formula, which can read other tabs and fetch URLs.
schema: 1
id: spreadsheet
name: Spreadsheet
description: Rows and cells in Google Sheets.
category: productivity
hosts: [sheets.googleapis.com]
# No `verify`: every method needs a spreadsheet's id. Getting a token is the check.
auth:
  type: oauth2
  token_url: https://oauth2.googleapis.com/token
  client_auth: body
  consent:
    authorize_url: https://accounts.google.com/o/oauth2/v2/auth
    # Google gives a refresh token only with the first of these, and a second time only with both.
    params: { access_type: offline, prompt: consent }
targets:
  spreadsheet: { value: "{spreadsheet_id}", pattern: '^[A-Za-z0-9_-]+$' }
scope_includes:
  https://www.googleapis.com/auth/spreadsheets: [https://www.googleapis.com/auth/spreadsheets.readonly]
  https://www.googleapis.com/auth/drive.readonly: [https://www.googleapis.com/auth/spreadsheets.readonly]
  # Only on the files that the user has opened with the app.
  https://www.googleapis.com/auth/drive.file: [https://www.googleapis.com/auth/spreadsheets]
  https://www.googleapis.com/auth/drive:
    [https://www.googleapis.com/auth/drive.file, https://www.googleapis.com/auth/drive.readonly]

tools:
  - name: read_range
    summary: Read {range} of the spreadsheet {spreadsheet_id}
    description: >-
      Read a range as a list of rows, each cell as the sheet shows it. Empty cells at the end of a row, and empty rows
      at the end of the range, are left out.
    method: GET
    kind: read
    scopes: [https://www.googleapis.com/auth/spreadsheets.readonly]
    url: https://sheets.googleapis.com/v4/spreadsheets/{spreadsheet_id}/values/{range}
    input:
      type: object
      properties:
        spreadsheet_id: &id
          type: string
          description: The part of the spreadsheet's address after `/d/`.
          pattern: '^[A-Za-z0-9_-]+$'
          audit: true
        range:
          type: string
          description: In A1 notation. Put a tab's name in single quotes, and double any quote in it.
          minLength: 1
          examples: ["Leads!A1:C20"]
          audit: true
      required: [spreadsheet_id, range]
    select: "{range, values: (.values // [])}"
    example: { range: "Leads!A1:C20", values: [[Name, Email], [Ada, ada@acme.example]] }

  - name: list_rows
    summary: Read the tab {sheet} of the spreadsheet {spreadsheet_id}
    description: >-
      List a tab's rows as objects keyed by its first row. `rows[i]` is row `first_row + i` of the tab. Call again with
      `offset` set to `next_offset` until that is null. A repeated header gets its column's letter, as in `Name_D`, and
      a column with none is called `column_D`.
    method: GET
    kind: list
    paging: { argument: offset, next: /next_offset, items: /rows }
    scopes: [https://www.googleapis.com/auth/spreadsheets.readonly]
    url: https://sheets.googleapis.com/v4/spreadsheets/{spreadsheet_id}/values:batchGet
    input:
      type: object
      properties:
        spreadsheet_id: *id
        sheet: &sheet
          type: string
          description: The tab's name, as it is shown.
          minLength: 1
          maxLength: 255
          examples: [Leads]
          audit: true
        offset: { type: integer, description: How many rows to skip., minimum: 0, maximum: 10000000, default: 0 }
        limit: { type: integer, minimum: 1, maximum: 1000, default: 100 }
      required: [spreadsheet_id, sheet]
    # The second range starts a row early, since one that starts below the grid is an error. It reaches past the
    # page: Google drops empty rows at the end, so a short page would not tell a gap from the end of the table.
    shape:
      spreadsheet_id: .spreadsheet_id
      ranges: |
        "'\(.sheet | split("'") | join("''"))'" as $tab
        | ([100, .limit * 10, 1000] | sort[1]) as $ahead
        | ["\($tab)!1:1", "\($tab)!\(.offset + 1 | floor):\(.offset + 1 + .limit + $ahead | floor)"]
    select: |
      def letters: (if . >= 26 then . / 26 - 1 | floor | letters else "" end) + ([65 + . % 26] | implode);
      ($args.offset | floor) as $offset | ($args.limit | floor) as $limit
      | (.valueRanges[0].values[0] // [] | map(tostring)) as $header
      | (.valueRanges[1].values // [])[1:] as $below
      | $below[:$limit] as $page
      | ([$header, $page[] | length] | max) as $width
      | if $width * ($page | length) > 250000 then error("a page holds at most 250000 cells: lower `limit`") end
      | (reduce range($header | length) as $i ({}; .[$header[$i]] //= $i)) as $first
      | [range($width) as $i | ($header[$i] // "") as $name
          | if $name != "" and $first[$name] == $i then $name
            else "\(if $name == "" then "column" else $name end)_\($i | letters)" | until($first[.] == null; . + "_")
            end] as $columns
      | {
          $columns,
          first_row: ($offset + 2),
          rows: [$page[] as $row | reduce range($width) as $i ({}; .[$columns[$i]] = ($row[$i] // ""))],
          next_offset: (if ($below | length) > $limit then $offset + $limit else null end)
        }
    example: { columns: [Name, Email], first_row: 2, rows: [{ Name: Ada, Email: ada@acme.example }], next_offset: null }

  - name: append_row
    summary: Add a row to the tab {sheet} of the spreadsheet {spreadsheet_id}
    description: Add one row below a tab's table. Text is stored as it is, never as a formula.
    method: POST
    kind: write
    scopes: [https://www.googleapis.com/auth/spreadsheets]
    routine: true
    url: https://sheets.googleapis.com/v4/spreadsheets/{spreadsheet_id}/values/{range}:append
    # Without INSERT_ROWS, cells below the table can be overwritten.
    query: { valueInputOption: RAW, insertDataOption: INSERT_ROWS }
    input:
      type: object
      properties:
        spreadsheet_id: *id
        sheet: *sheet
        values:
          type: array
          description: The row's cells, in the order of the columns.
          items: { type: [string, number, boolean, "null"] }
          minItems: 1
          maxItems: 18278
          examples: [[Ada, ada@acme.example]]
      required: [spreadsheet_id, sheet, values]
    shape:
      spreadsheet_id: .spreadsheet_id
      range: |
        "'\(.sheet | split("'") | join("''"))'"
      values: "[.values]"
    select: &updated "(.updates // .) | {updated_range: .updatedRange, updated_cells: (.updatedCells // 0)}"
    example: { updated_range: "Leads!A3:B3", updated_cells: 2 }

  - name: update_cell
    summary: Set {cell} in the tab {sheet} of the spreadsheet {spreadsheet_id} to {value}
    routine: true
    description: Set one cell. Text is stored as it is, never as a formula. An empty string empties the cell.
    method: PUT
    kind: write
    scopes: [https://www.googleapis.com/auth/spreadsheets]
    url: https://sheets.googleapis.com/v4/spreadsheets/{spreadsheet_id}/values/{range}
    query: { valueInputOption: RAW }
    input:
      type: object
      properties:
        spreadsheet_id: *id
        sheet: *sheet
        cell:
          type: string
          description: A column's letters and a row's number.
          pattern: '^[A-Za-z]{1,3}[1-9][0-9]{0,7}$'
          examples: [B2]
          audit: true
        value: { type: [string, number, boolean], examples: [ada@acme.example] }
      required: [spreadsheet_id, sheet, cell, value]
    shape:
      spreadsheet_id: .spreadsheet_id
      range: |
        "'\(.sheet | split("'") | join("''"))'!\(.cell | ascii_upcase)"
      values: "[[.value]]"
    select: *updated
    example: { updated_range: "Leads!B2", updated_cells: 1 }
