"""Calls Jira with the Python package `jira`, as a guest of `keyhatch run`."""

import os

from jira import JIRA, Issue

site = "https://acme.atlassian.net"
client = JIRA(site, basic_auth=("ada@acme.test", os.environ["JIRA_API_TOKEN"]), max_retries=0)
assert client.myself()["displayName"] == "Ada"
client.search_users(query="ada")
client._get_json("project/search")
client.project("ENG")
assert client.enhanced_search_issues("project = ENG", fields="summary,status")[0].key == "ENG-12"
fields = {"project": {"key": "ENG"}, "summary": "Broken link", "issuetype": {"name": "Bug"}}
client.create_issue(fields)
client.create_issue(fields | {"customfield_10016": 3})
client.create_issue(fields | {"project": "ENG"})
for name in ("ENG-12", "10012"):
    issue = Issue(client._options, client._session, {"self": f"{site}/rest/api/2/issue/{name}", "key": "ENG-12"})
    issue.update(summary="Mended link")
client.transition_issue("ENG-12", "Done", comment="Shipped.")
client.comments("ENG-12")
client.add_comment("ENG-12", "Fixed.")
client.add_worklog("ENG-12", "1h")
client.create_issue_link("Blocks", "ENG-12", "ENG-13")
