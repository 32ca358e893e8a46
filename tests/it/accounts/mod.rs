//! Credentials from Nango, a resolver or Vault, and the connectors that use them.
