"""Prints the body of a signed request if the Standard Webhooks library accepts it, and else null."""

import json
import sys

from standardwebhooks import Webhook, WebhookVerificationError

request = json.load(sys.stdin)
try:
    print(json.dumps(Webhook(request["secret"]).verify(request["body"], request["headers"])))
except WebhookVerificationError:
    print("null")
