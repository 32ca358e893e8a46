"""Calls SERVICE at ENDPOINT through PROXY with stand-in keys, and prints what came back."""

import json
import sys

import boto3
from botocore.config import Config

service, endpoint, proxy = sys.argv[1:]
client = boto3.client(
    service,
    endpoint_url=endpoint,
    region_name="us-east-1",
    aws_access_key_id="stand-in",
    aws_secret_access_key="stand-in",
    config=Config(proxies={"http": proxy}, retries={"max_attempts": 0}),
)
if service == "sts":
    print(json.dumps(client.get_caller_identity()["Arn"]))
    sys.exit()


def as_over_tls(context, **_):
    """Over TLS, boto3 sends an upload in chunks with its checksum in a trailer."""
    context["checksum"]["request_algorithm"]["in"] = "trailer"


lengths = []
for key, body in [("a b/é+.txt", b"figures"), ("large", b"x" * 300_000), ("chunked", b"y" * 200_000)]:
    if key == "chunked":
        client.meta.events.register("before-call.s3.PutObject", as_over_tls)
    client.put_object(Bucket="reports", Key=key, Body=body)
    lengths.append(str(len(client.get_object(Bucket="reports", Key=key)["Body"].read())))
print(json.dumps(" ".join(lengths)))
