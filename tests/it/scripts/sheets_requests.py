"""Reads [method, arguments] pairs, and prints the requests that Google's own client makes of them. Sends nothing."""

import json
import sys

from googleapiclient.discovery import build
from googleapiclient.http import HttpMock

values = build("sheets", "v4", http=HttpMock(), static_discovery=True).spreadsheets().values()
requests = [getattr(values, method)(**arguments) for method, arguments in json.load(sys.stdin)]
print(json.dumps([{"method": each.method, "url": each.uri, "body": each.body} for each in requests]))
