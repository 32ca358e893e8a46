"""Asks for one refund with Stripe's own SDK until it no longer waits for a person, and prints how that ended."""

import os
import time

import stripe

stripe.api_key = "sk_test_placeholder"
stripe.api_base = os.environ.get("STRIPE_API_BASE", "https://api.test")
stripe.ca_bundle_path = os.environ["SSL_CERT_FILE"]
stripe.max_network_retries = 2

for _ in range(300):
    # The SDK reports on each request in a header of the next one.
    stripe.Charge.retrieve("ch_1")
    try:
        print(stripe.Refund.create(charge="ch_1", amount=1200, metadata={"team": "support"}).id)
        break
    except stripe.PermissionError as error:
        if "waits for a person" not in str(error):
            print(error)
            break
        time.sleep(0.1)
