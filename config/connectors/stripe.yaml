# Stripe's API v1, for support and billing questions. No write is routine: each moves money or reaches a customer.
schema: 1
id: stripe
name: Stripe
description: >-
  Customers, payments, refunds, invoices and subscriptions at Stripe. Amounts are in the currency's smallest unit, such
  as cents. While a list `has_more`, pass its last id as `starting_after`.
category: payments
hosts: [api.stripe.com]
auth:
  type: bearer
  fields: [{ key: token, label: Restricted or secret key, type: secret, env: STRIPE_SECRET_KEY, also_env: [STRIPE_API_KEY] }]
  # A restricted key may get a 403 here.
  verify: { url: "https://api.stripe.com/v1/balance", refused: [401] }
secret_fields: [client_secret]
targets:
  customer: { value: "{customer}", pattern: &customer_id '^cus_\w+$' }
  charge: { value: "{charge}", pattern: &charge_id '^(ch|py)_\w+$' }
  payment: { value: "{payment_intent}", pattern: &payment_id '^pi_\w+$' }
  refund: { value: "{refund}", pattern: &refund_id '^(re|pyr)_\w+$' }
  invoice: { value: "{invoice}", pattern: &invoice_id '^in_\w+$' }
  subscription: { value: "{subscription}", pattern: &subscription_id '^sub_\w+$' }
  dispute: { value: "{dispute}", pattern: &dispute_id '^(dp|du)_\w+$' }
  connected account: { value: "{stripe_account}", pattern: &account_id '^acct_\w+$' }

tools:
  - name: get_balance
    summary: Read the account's balance
    description: Get the account's available and pending funds.
    <<: &read
      method: GET
      kind: read
      params: &read_params
        expand: &nested { style: deepObject }
        stripe_version: { in: header, name: Stripe-Version }
        stripe_account: { in: header, name: Stripe-Account }
    url: https://api.stripe.com/v1/balance
    input:
      type: object
      properties: &common
        expand: { type: array, description: Fields to give as whole objects in place of ids., items: { type: string } }
        stripe_version: { type: string, description: The API version. The account's own if omitted. }
        stripe_account: { type: string, description: A connected account to act for., pattern: *account_id, audit: true }
    example: { object: balance, available: [{ amount: 125000, currency: usd }], pending: [] }

  - name: list_balance_transactions
    summary: List the changes to the account's balance
    description: List what was added to or taken from the balance, with fees.
    <<: &list { method: GET, kind: list, params: { <<: *read_params, created: *nested } }
    url: https://api.stripe.com/v1/balance_transactions
    input:
      type: object
      properties:
        <<: &paging
          <<: *common
          limit: &limit { type: integer, minimum: 1, maximum: 100 }
          starting_after: { type: string }
          ending_before: { type: string }
          created:
            type: [integer, object]
            description: Seconds since 1970, or bounds on them.
            properties: { gt: &time { type: integer }, gte: *time, lt: *time, lte: *time }
            additionalProperties: false
        type: { type: string }
        payout: { type: string }
        currency: { type: string }
    example: { <<: &a_list { object: list, has_more: false }, data: [{ id: txn_1, amount: 5000, fee: 175 }] }

  # Customers

  - name: list_customers
    summary: List the customers[ with the address {email}]
    description: List customers, newest first, or find one by an exact email address.
    <<: *list
    url: https://api.stripe.com/v1/customers
    input: { type: object, properties: { <<: *paging, email: { type: string } } }
    example: { <<: *a_list, data: [&a_customer { id: cus_1, object: customer, name: Ada, email: ada@acme.example }] }

  - name: search_customers
    summary: Search the customers for {query}
    description: Search customers by name, email, phone or metadata.
    <<: *read
    kind: list
    url: https://api.stripe.com/v1/customers/search
    paging: { argument: page, next: /next_page, items: /data }
    input:
      type: object
      properties: { <<: *common, query: { type: string, examples: ["name~'Ada'"] }, limit: *limit, page: { type: string } }
      required: [query]
    example: { object: search_result, has_more: false, next_page: null, data: [*a_customer] }

  - name: get_customer
    summary: Read the customer {customer}
    description: Get a customer.
    <<: *read
    url: https://api.stripe.com/v1/customers/{customer}
    input:
      type: object
      properties: { <<: *common, customer: &customer { type: string, pattern: *customer_id, examples: [cus_1], audit: true } }
      required: [customer]
    example: *a_customer

  - name: create_customer
    summary: "Create a customer[, {name}][, with the address {email}]"
    description: Create a customer.
    <<: &write
      method: POST
      kind: write
      body: form
      params: &write_params { <<: *read_params, idempotency_key: { in: header, name: Idempotency-Key } }
    url: https://api.stripe.com/v1/customers
    input:
      type: object
      properties: &customer_fields
        <<: &common_to_writes
          <<: *common
          idempotency_key: { type: string, description: Stripe carries out one request with this key., maxLength: 255 }
        name: { type: string }
        email: { type: string }
        phone: { type: string }
        description: { type: string }
        address: &texts { type: object, additionalProperties: { type: string } }
        metadata: *texts
    example: *a_customer

  - name: update_customer
    summary:
      text: "Change the customer {customer}[, {/email}][, to have the address {email}]"
      lookup: { tool: get_customer }
    description: Change a customer's contact details or metadata.
    <<: *write
    url: https://api.stripe.com/v1/customers/{customer}
    input: { type: object, properties: { <<: *customer_fields, customer: *customer }, required: [customer] }
    example: *a_customer

  # Payments

  - name: list_payment_intents
    summary: List the payments[ of {customer}]
    description: List payments, newest first.
    <<: *list
    url: https://api.stripe.com/v1/payment_intents
    input: { type: object, properties: { <<: *paging, customer: *customer } }
    example:
      <<: *a_list
      data: [&a_payment { id: pi_1, object: payment_intent, amount: 5000, currency: usd, status: succeeded }]

  - name: get_payment_intent
    summary: Read the payment {payment_intent}
    description: Get a payment, and why it last failed.
    <<: *read
    url: https://api.stripe.com/v1/payment_intents/{payment_intent}
    input:
      type: object
      properties: { <<: *common, payment_intent: &payment { type: string, pattern: *payment_id, examples: [pi_1], audit: true } }
      required: [payment_intent]
    example: *a_payment

  - name: list_charges
    summary: List the charges[ of {customer}][ for {payment_intent}]
    description: List attempts to take a payment, newest first.
    <<: *list
    url: https://api.stripe.com/v1/charges
    input: { type: object, properties: { <<: *paging, customer: *customer, payment_intent: *payment } }
    example: { <<: *a_list, data: [&a_charge { id: ch_1, object: charge, amount: 5000, currency: usd, customer: cus_1 }] }

  - name: get_charge
    summary: Read the charge {charge}
    description: Get a charge, with how much of it has been refunded.
    <<: *read
    url: https://api.stripe.com/v1/charges/{charge}
    input:
      type: object
      properties: { <<: *common, charge: &charge { type: string, pattern: *charge_id, examples: [ch_1], audit: true } }
      required: [charge]
    example: *a_charge

  - name: list_refunds
    summary: List the refunds[ of {charge}][ of {payment_intent}]
    description: List refunds, newest first.
    <<: *list
    url: https://api.stripe.com/v1/refunds
    input: &by_payment { type: object, properties: { <<: *paging, charge: *charge, payment_intent: *payment } }
    example:
      <<: *a_list
      data: [&a_refund { id: re_1, object: refund, amount: 500, currency: usd, charge: ch_1, status: succeeded }]

  - name: get_refund
    summary: Read the refund {refund}
    description: Get a refund and its status.
    <<: *read
    url: https://api.stripe.com/v1/refunds/{refund}
    input:
      type: object
      properties: { <<: *common, refund: { type: string, pattern: *refund_id, examples: [re_1], audit: true } }
      required: [refund]
    example: *a_refund

  - name: create_refund
    summary:
      text: "Refund[ {amount} of][ the charge {charge}][ the payment {payment_intent}][, which was {/amount}][, for the account {stripe_account}]"
      lookup:
        - { tool: get_charge, args: &its_account { stripe_account: "{stripe_account}" } }
        - { tool: get_payment_intent, args: *its_account }
        - { tool: get_charge }
        - { tool: get_payment_intent }
      money:
        amounts: [amount, /amount]
        currency: /currency
        decimals: { aud: 2, brl: 2, cad: 2, chf: 2, czk: 2, dkk: 2, eur: 2, gbp: 2, hkd: 2, inr: 2, jpy: 0, krw: 0, mxn: 2, nok: 2, nzd: 2, pln: 2, sek: 2, sgd: 2, usd: 2 }
    description: Give back some or all of a payment. Name either its `charge` or its `payment_intent`.
    <<: *write
    url: https://api.stripe.com/v1/refunds
    input:
      type: object
      properties:
        <<: *common_to_writes
        charge: *charge
        payment_intent: *payment
        amount: { type: integer, description: All that is left if omitted., minimum: 1, audit: true }
        reason: { type: string, enum: [duplicate, fraudulent, requested_by_customer] }
        metadata: *texts
      oneOf: [{ required: [charge] }, { required: [payment_intent] }]
      examples: [{ charge: ch_1, amount: 500 }]
    example: *a_refund

  - name: list_disputes
    summary: List the disputes[ of {charge}][ of {payment_intent}]
    description: List the payments that customers have disputed with their banks.
    <<: *list
    url: https://api.stripe.com/v1/disputes
    input: *by_payment
    example: { <<: *a_list, data: [&a_dispute { id: du_1, object: dispute, charge: ch_1, status: needs_response }] }

  - name: get_dispute
    summary: Read the dispute {dispute}
    description: Get a dispute, with its evidence and deadline.
    <<: *read
    url: https://api.stripe.com/v1/disputes/{dispute}
    input:
      type: object
      properties: { <<: *common, dispute: { type: string, pattern: *dispute_id, examples: [du_1], audit: true } }
      required: [dispute]
    example: *a_dispute

  # Billing

  - name: list_subscriptions
    summary: List the subscriptions[ of {customer}]
    description: List subscriptions. Cancelled ones need a `status`.
    <<: *list
    url: https://api.stripe.com/v1/subscriptions
    input: { type: object, properties: { <<: *paging, customer: *customer, price: { type: string }, status: { type: string } } }
    example: { <<: *a_list, data: [&a_subscription { id: sub_1, object: subscription, customer: cus_1, status: active }] }

  - name: get_subscription
    summary: Read the subscription {subscription}
    description: Get a subscription, with its items.
    <<: *read
    url: https://api.stripe.com/v1/subscriptions/{subscription}
    input:
      type: object
      properties:
        <<: *common
        subscription: &subscription { type: string, pattern: *subscription_id, examples: [sub_1], audit: true }
      required: [subscription]
    example: *a_subscription

  - name: update_subscription
    summary:
      text: "Change the subscription {subscription}[ of {/customer}][, with cancel_at_period_end {cancel_at_period_end}]"
      lookup: { tool: get_subscription }
    description: Have a subscription end with its present period, undo that, or change its metadata.
    <<: *write
    url: https://api.stripe.com/v1/subscriptions/{subscription}
    input:
      type: object
      properties: { <<: *common_to_writes, subscription: *subscription, cancel_at_period_end: { type: boolean }, metadata: *texts }
      required: [subscription]
    example: *a_subscription

  - name: cancel_subscription
    summary: { text: "End the subscription {subscription}[ of {/customer}] now", lookup: { tool: get_subscription } }
    description: End a subscription at once. It cannot be resumed.
    method: DELETE
    kind: delete
    url: https://api.stripe.com/v1/subscriptions/{subscription}
    input:
      type: object
      properties: { <<: *common_to_writes, subscription: *subscription, prorate: { type: boolean }, invoice_now: { type: boolean } }
      required: [subscription]
    params: { <<: *write_params, expand: { <<: *nested, in: query }, prorate: query, invoice_now: query }
    example: { <<: *a_subscription, status: canceled }

  - name: list_invoices
    summary: List the invoices[ of {customer}][ for {subscription}]
    description: List invoices, newest first.
    <<: *list
    url: https://api.stripe.com/v1/invoices
    input:
      type: object
      properties:
        <<: *paging
        customer: *customer
        subscription: *subscription
        status: { type: string, enum: [draft, open, paid, uncollectible, void] }
    example: { <<: *a_list, data: [&an_invoice { id: in_1, object: invoice, customer: cus_1, total: 5000, status: open }] }

  - name: get_invoice
    summary: Read the invoice {invoice}
    description: Get an invoice, with its first lines.
    <<: *read
    url: https://api.stripe.com/v1/invoices/{invoice}
    input:
      type: object
      properties: { <<: *common, invoice: &invoice { type: string, pattern: *invoice_id, examples: [in_1], audit: true } }
      required: [invoice]
    example: *an_invoice

  - name: send_invoice
    summary: { text: "Email the invoice {invoice}[ to {/customer_email}]", lookup: { tool: get_invoice } }
    description: Email an invoice to its customer.
    <<: *write
    kind: send
    url: https://api.stripe.com/v1/invoices/{invoice}/send
    input: &one_invoice { type: object, properties: { <<: *common_to_writes, invoice: *invoice }, required: [invoice] }
    example: *an_invoice

  - name: void_invoice
    summary: { text: "Void the invoice {invoice}[ to {/customer_email}]", lookup: { tool: get_invoice } }
    description: Cancel an open invoice for good.
    <<: *write
    kind: delete
    url: https://api.stripe.com/v1/invoices/{invoice}/void
    input: *one_invoice
    example: { <<: *an_invoice, status: void }

  - name: list_products
    summary: List the products
    description: List what the account sells.
    <<: *list
    url: https://api.stripe.com/v1/products
    input: { type: object, properties: { <<: *paging, active: { type: boolean } } }
    example: { <<: *a_list, data: [{ id: prod_1, object: product, name: Team plan }] }

  - name: list_prices
    summary: List the prices[ of {product}]
    description: List the prices of products.
    <<: *list
    url: https://api.stripe.com/v1/prices
    input: { type: object, properties: { <<: *paging, product: { type: string }, active: { type: boolean } } }
    example: { <<: *a_list, data: [{ id: price_1, object: price, product: prod_1, unit_amount: 5000, currency: usd }] }
