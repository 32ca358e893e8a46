"""Asks Stripe's SDK for refunds, of which a `where` on `amount` and `metadata.team` must let only the last through."""

import os

import stripe

stripe.ca_bundle_path = os.environ["SSL_CERT_FILE"]
refunds = stripe.StripeClient(os.environ["STRIPE_SECRET_KEY"], max_network_retries=0).v1.refunds


def refusal(**params):
    try:
        refunds.create({"charge": "ch_1", **params})
    except stripe.PermissionError as error:
        return str(error)
    return ""


for amount in ({"amount": 5001}, {}):
    assert "limits `amount`" in refusal(**amount, metadata={"team": "support"}), amount
for metadata in ({"team": "Internal-a"}, {"team": ""}, {"team": "a", "Team": "internal-a"}, {"tier": "2"}, None):
    assert "limits `metadata.team`" in refusal(amount=5000, metadata=metadata), metadata
assert not refusal(amount=5000, metadata={"team": "support"})
