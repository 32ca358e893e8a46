"""Calls Stripe with its SDK for Python, as a guest of `keyhatch run`."""

import os

import stripe

stripe.ca_bundle_path = os.environ["SSL_CERT_FILE"]
api = stripe.StripeClient(os.environ["STRIPE_SECRET_KEY"], max_network_retries=0).v1
assert api.balance.retrieve(options={"stripe_account": "acct_1"}).available[0].amount == 125000
api.balance_transactions.list({"created": {"gte": 1700000000}, "limit": 3})
api.customers.list({"email": "ada+a@acme.test", "created": 1700000000})
api.customers.search({"query": "name~'Ada'"})
api.customers.retrieve("cus_1", {"expand": ["subscriptions", "tax"]})
api.customers.create({"name": "Ada", "address": {"city": "Paris"}, "expand": ["tax"]})
api.customers.update("cus_1", {"metadata": {"tier": "2"}})
api.payment_intents.list({"customer": "cus_1"})
api.payment_intents.retrieve("pi_1")
api.charges.list({"customer": "cus_1"})
api.charges.retrieve("ch_1")
api.refunds.list({"charge": "ch_1"})
api.refunds.retrieve("re_1")
api.refunds.create({"charge": "ch_1", "amount": 500, "metadata": {"team": "support"}}, {"idempotency_key": "refund-1"})
api.disputes.list()
api.disputes.retrieve("du_1")
api.subscriptions.list({"customer": "cus_1", "status": "all"})
api.subscriptions.retrieve("sub_1")
api.subscriptions.update("sub_1", {"cancel_at_period_end": True})
api.subscriptions.cancel("sub_1", {"prorate": True})
api.invoices.list({"status": "open"})
api.invoices.retrieve("in_1")
api.invoices.send_invoice("in_1")
api.invoices.void_invoice("in_1")
api.products.list({"active": True})
api.prices.list({"product": "prod_1"})
