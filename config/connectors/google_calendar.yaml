# Google Calendar v3. Arguments have the names in Google's discovery document.
schema: 1
id: google_calendar
name: Google Calendar
description: Calendars, events and free time in Google Calendar.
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
  # A token for list_calendars alone gets a 403.
  verify: { url: "https://www.googleapis.com/calendar/v3/calendars/primary/events?maxResults=1&fields=kind", refused: [401] }
  consent:
    authorize_url: https://accounts.google.com/o/oauth2/v2/auth
    params: { access_type: offline, prompt: consent }
targets:
  calendar: { value: "{calendarId}", ignore_case: true, pattern: '^(primary|[^@\s]+@[^@\s]+)$' }
scope_includes:
  https://www.googleapis.com/auth/calendar:
    - https://www.googleapis.com/auth/calendar.readonly
    - https://www.googleapis.com/auth/calendar.events
    - https://www.googleapis.com/auth/calendar.calendarlist
  https://www.googleapis.com/auth/calendar.readonly:
    - https://www.googleapis.com/auth/calendar.events.readonly
    - https://www.googleapis.com/auth/calendar.events.freebusy
    - https://www.googleapis.com/auth/calendar.calendarlist.readonly
  https://www.googleapis.com/auth/calendar.events: [https://www.googleapis.com/auth/calendar.events.readonly]
  https://www.googleapis.com/auth/calendar.calendarlist: [https://www.googleapis.com/auth/calendar.calendarlist.readonly]

tools:
  - name: list_calendars
    summary: List the calendars
    description: List the calendars that the connected user has added, with their ids.
    method: GET
    kind: list
    scopes: [https://www.googleapis.com/auth/calendar.calendarlist.readonly]
    url: https://www.googleapis.com/calendar/v3/users/me/calendarList
    paging: &by_token { argument: pageToken, next: /nextPageToken, items: /items }
    input:
      type: object
      properties:
        <<: &paging
          <<: &standard
            fields: { type: string, description: "The parts of the response to return, such as `items(id,summary)`." }
            alt: &alt { const: json, description: Google's client libraries add this. }
          maxResults: { type: integer, minimum: 1, maximum: 2500 }
          pageToken: { type: string }
        minAccessRole: { type: string, enum: [freeBusyReader, reader, writer, owner] }
        showHidden: { type: boolean }
    example: { items: [{ id: me@acme.example, summary: Work, primary: true, timeZone: Europe/Paris }] }

  - name: list_events
    summary: "Read the calendar {calendarId}[ from {timeMin}][ to {timeMax}]"
    description: List or search a calendar's events. For an agenda, set `singleEvents` and order by `startTime`.
    <<: &read { method: GET, scopes: [https://www.googleapis.com/auth/calendar.events.readonly] }
    kind: list
    url: https://www.googleapis.com/calendar/v3/calendars/{calendarId}/events
    paging: *by_token
    input:
      type: object
      properties:
        <<: &period
          <<: *paging
          calendarId: &calendar
            type: string
            description: "`primary`, or an id from list_calendars."
            pattern: '^[A-Za-z0-9._+#@-]+$'
            examples: [primary]
            audit: true
          timeMin: &time { type: string, description: A time with its offset., examples: ["2027-01-31T09:00:00Z"] }
          timeMax: *time
          timeZone: &zone { type: string, description: Such as `Europe/Paris`. }
          showDeleted: { type: boolean }
        q: { type: string, description: Words to search for. }
        singleEvents: { type: boolean, description: Give each occurrence of a recurring event. }
        orderBy: { type: string, enum: [startTime, updated] }
        updatedMin: *time
        syncToken: { type: string }
      required: [calendarId]
    example: &events
      items:
        - &an_event
          id: e1a2b3
          summary: Lunch
          start: { dateTime: "2027-01-31T12:00:00Z" }
          end: { dateTime: "2027-01-31T13:00:00Z" }

  - name: get_event
    summary: Read the event {eventId} in {calendarId}
    description: Get an event, with its guests and their answers.
    <<: *read
    kind: read
    url: https://www.googleapis.com/calendar/v3/calendars/{calendarId}/events/{eventId}
    input:
      type: object
      properties:
        <<: *standard
        calendarId: *calendar
        eventId: &event { type: string, pattern: '^[A-Za-z0-9_]+$', examples: [e1a2b3], audit: true }
        timeZone: *zone
      required: [calendarId, eventId]
    example: *an_event

  - name: list_occurrences
    summary: Read the occurrences of the event {eventId} in {calendarId}
    description: List the occurrences of a recurring event.
    <<: *read
    kind: list
    url: https://www.googleapis.com/calendar/v3/calendars/{calendarId}/events/{eventId}/instances
    paging: *by_token
    input: { type: object, properties: { <<: *period, eventId: *event }, required: [calendarId, eventId] }
    example: *events

  - name: get_busy_times
    summary: See when people are busy from {timeMin} to {timeMax}
    description: Get the times at which people or calendars are busy, without their events.
    method: POST
    kind: read
    scopes: [https://www.googleapis.com/auth/calendar.events.freebusy]
    targets: unknown
    url: https://www.googleapis.com/calendar/v3/freeBusy
    input:
      type: object
      properties:
        <<: *standard
        timeMin: *time
        timeMax: *time
        timeZone: *zone
        items:
          type: array
          items: { type: object, properties: { id: { type: string } }, required: [id], additionalProperties: false }
          examples: [[{ id: ada@acme.example }]]
      required: [timeMin, timeMax, items]
    params: &in_query { fields: query, alt: query }
    example: { calendars: { ada@acme.example: { busy: [{ start: "2027-01-31T12:00:00Z", end: "2027-01-31T13:00:00Z" }] } } }

  - name: create_event
    summary: "Add the event[ {summary}] to {calendarId}[ at {start.dateTime}][ on {start.date}][, inviting guests such as {attendees.0.email}]"
    description: Create an event. Its guests see it in their own calendars, even if `sendUpdates` is `none`.
    <<: &write { kind: write, scopes: [https://www.googleapis.com/auth/calendar.events] }
    method: POST
    url: https://www.googleapis.com/calendar/v3/calendars/{calendarId}/events
    input:
      type: object
      properties: &event_fields
        <<: *standard
        calendarId: *calendar
        sendUpdates: &updates { type: string, description: Which guests get an email., enum: [all, externalOnly, none] }
        summary: { type: string, description: The title. }
        description: { type: string }
        location: { type: string }
        start: &moment
          type: object
          description: "`dateTime`, or `date` for a whole day."
          properties: { dateTime: { type: string }, date: { type: string }, timeZone: *zone }
          additionalProperties: false
          examples: [{ dateTime: "2027-01-31T12:00:00Z" }]
        end: *moment
        recurrence: { type: array, description: "Such as `RRULE:FREQ=WEEKLY;COUNT=4`.", items: { type: string } }
        attendees:
          type: array
          description: The whole list of guests.
          items: { type: object, properties: { email: { type: string }, optional: { type: boolean } }, required: [email] }
        reminders: { type: object }
        transparency: { type: string, enum: [opaque, transparent] }
        visibility: { type: string, enum: [default, public, private] }
        colorId: { type: string }
        conferenceData: { type: object, description: For a Meet link. It needs `conferenceDataVersion`. }
        conferenceDataVersion: { type: integer, minimum: 0, maximum: 1 }
      required: [calendarId, start, end]
    params: &event_params { <<: *in_query, sendUpdates: query, conferenceDataVersion: query }
    other_targets: { attendees: {} }
    routine:
      rule: a routine event has no guests and no conference, and is not public
      when: { properties: { attendees: false, conferenceData: false, visibility: { enum: [default, private] } } }
    example: *an_event

  # Not routine: the event's guests see the change, and the arguments do not name them.
  - name: update_event
    summary:
      text: "Change the event {eventId}[, {/summary},] in {calendarId}"
      lookup: { tool: get_event }
    description: Change the given fields of an event, for its guests too.
    <<: *write
    method: PATCH
    url: https://www.googleapis.com/calendar/v3/calendars/{calendarId}/events/{eventId}
    input: { type: object, properties: { <<: *event_fields, eventId: *event }, required: [calendarId, eventId] }
    params: *event_params
    other_targets: { attendees: {} }
    example: *an_event

  - name: delete_event
    summary:
      text: "Delete the event {eventId}[, {/summary},] from {calendarId}"
      lookup: { tool: get_event }
    description: Delete an event, which cancels it for its guests.
    <<: *write
    method: DELETE
    kind: delete
    url: https://www.googleapis.com/calendar/v3/calendars/{calendarId}/events/{eventId}
    input:
      type: object
      properties: { alt: *alt, calendarId: *calendar, eventId: *event, sendUpdates: *updates }
      required: [calendarId, eventId]
    params: { alt: query, sendUpdates: query }
    example: {}
