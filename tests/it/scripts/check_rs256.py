"""Verify a JWT against a public key in PEM or a JWKS, and print its header and claims."""

import json
import sys

import jwt

token, key = sys.argv[1:]
header = jwt.get_unverified_header(token)
public = jwt.PyJWKSet.from_json(key)[header["kid"]].key if key.startswith("{") else key
claims = jwt.decode(
    token, public, algorithms=["RS256"], options={"verify_aud": False, "require": ["iss", "iat", "exp"]}
)
print(json.dumps({"header": header, "claims": claims}))
