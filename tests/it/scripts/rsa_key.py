"""Print one new RSA key in several encodings, as a JSON object."""

import json

from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, rsa

key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
plain = s.NoEncryption()
forms = {
    "pkcs1": key.private_bytes(s.Encoding.PEM, s.PrivateFormat.TraditionalOpenSSL, plain),
    "pkcs8": key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, plain),
    "encrypted": key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.BestAvailableEncryption(b"passphrase")),
    "public": key.public_key().public_bytes(s.Encoding.PEM, s.PublicFormat.SubjectPublicKeyInfo),
    "elliptic": ec.generate_private_key(ec.SECP256R1()).private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, plain),
}
print(json.dumps({name: pem.decode() for name, pem in forms.items()}))
