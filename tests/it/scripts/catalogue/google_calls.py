"""Calls one of Google's APIs with its client for Python, as a guest of `keyhatch run`."""

import base64
import io
import sys

from google.auth.credentials import AnonymousCredentials
from googleapiclient.discovery import build
from googleapiclient.http import MediaInMemoryUpload, MediaIoBaseDownload


def gmail():
    users = build("gmail", "v1", credentials=AnonymousCredentials()).users()
    messages, threads, drafts, labels = users.messages(), users.threads(), users.drafts(), users.labels()
    one = {"userId": "me", "id": "18c2f0a1b2c3d4e5"}
    mail = {"raw": base64.urlsafe_b64encode(b"To: ada@acme.test\r\n\r\nhello").decode()}
    return [
        users.getProfile(userId="me"),
        messages.list(userId="me", q="is:unread", labelIds=["INBOX", "STARRED"], includeSpamTrash=False),
        messages.get(**one, format="metadata", metadataHeaders=["From"]),
        messages.attachments().get(userId="me", messageId=one["id"], id="a1"),
        threads.list(userId="me", maxResults=5),
        threads.get(**one),
        labels.list(userId="me"),
        labels.create(userId="me", body={"name": "Invoices"}),
        messages.modify(**one, body={"removeLabelIds": ["UNREAD"]}),
        threads.modify(**one, body={"addLabelIds": ["STARRED"]}),
        messages.trash(**one),
        messages.send(userId="me", body=mail),
        drafts.list(userId="me"),
        drafts.get(userId="me", id="r123"),
        drafts.create(userId="me", body={"message": mail}),
        drafts.delete(userId="me", id="r123"),
    ]


def google_calendar():
    service = build("calendar", "v3", credentials=AnonymousCredentials())
    events, one = service.events(), {"calendarId": "ada@acme.test", "eventId": "e1a2b3"}
    time = "2027-01-31T12:00:00+01:00"
    event = {"start": {"dateTime": time}, "end": {"dateTime": time}, "attendees": [{"email": "bo@acme.test"}]}
    return [
        service.calendarList().list(),
        events.list(calendarId="primary", timeMin=time, singleEvents=True, orderBy="startTime"),
        events.get(**one),
        events.instances(**one),
        service.freebusy().query(body={"timeMin": time, "timeMax": time, "items": [{"id": "primary"}]}),
        events.insert(calendarId="primary", sendUpdates="all", body=event),
        events.patch(**one, body={"summary": "Lunch"}),
        events.delete(**one, sendUpdates="none"),
    ]


def google_drive():
    service = build("drive", "v3", credentials=AnonymousCredentials())
    files, permissions, media = service.files(), service.permissions(), MediaInMemoryUpload(b"# Plan", "text/markdown")
    content = io.BytesIO()
    _, is_done = MediaIoBaseDownload(content, files.get_media(fileId="1Ab")).next_chunk()
    assert is_done and content.getvalue() == b"hello\n"
    return [
        files.list(q="name contains 'Plan'", pageSize=10, fields="nextPageToken, files(id, name)"),
        files.get(fileId="1Ab", supportsAllDrives=True),
        files.export_media(fileId="1Ab", mimeType="text/markdown"),
        files.create(body={"name": "Notes", "parents": ["1Cd"]}, fields="id"),
        files.update(fileId="1Ab", media_body=media),
        files.create(body={"name": "Plan"}, media_body=media),
        files.update(fileId="1Ab", addParents="1Cd", body={"name": "Plans"}),
        files.update(fileId="1Ab", body={"trashed": True}),
        files.copy(fileId="1Ab", body={"name": "Copy"}),
        service.comments().list(fileId="1Ab", fields="*"),
        service.comments().create(fileId="1Ab", fields="id", body={"content": "Looks good."}),
        service.replies().create(fileId="1Ab", commentId="A1", fields="id", body={"content": "Done."}),
        permissions.list(fileId="1Ab"),
        permissions.create(fileId="1Ab", body={"type": "user", "role": "reader", "emailAddress": "bo@acme.test"}),
        permissions.delete(fileId="1Ab", permissionId="0123"),
    ]


for request in globals()[sys.argv[1]]():
    request.execute()
