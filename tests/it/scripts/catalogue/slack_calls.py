"""Calls Slack with its SDK for Python, as a guest of `keyhatch run`."""

import os

from slack_sdk import WebClient

client = WebClient(os.environ["SLACK_BOT_TOKEN"])
channel, ts = "C1", "1700000000.000100"
assert client.auth_test()["team"] == "Acme"
client.conversations_list(types=["public_channel", "im"], exclude_archived=True, limit=10)
client.conversations_history(channel=channel, oldest=ts, inclusive=True, token="xoxb-own")
client.conversations_replies(channel=channel, ts=ts)
client.conversations_info(channel=channel)
assert all(page["members"] for page in client.conversations_members(channel=channel))
client.chat_getPermalink(channel=channel, message_ts=ts)
client.users_list()
client.users_info(user="U1")
client.users_lookupByEmail(email="ada+a@acme.test")
client.chat_postMessage(channel=channel, text="a & b", blocks=[{"type": "divider"}], mrkdwn=True, unfurl_links=False)
client.chat_update(channel=channel, ts=ts, text="c")
client.chat_delete(channel=channel, ts=ts)
client.reactions_add(channel=channel, timestamp=ts, name="eyes")
client.reactions_remove(channel=channel, timestamp=ts, name="eyes")
