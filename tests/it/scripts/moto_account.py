"""Make a user, a role and a bucket in moto with six calls, and print the user's keys and the role's."""

import json
import sys

import boto3


def client(service):
    keys = {"aws_access_key_id": "unchecked", "aws_secret_access_key": "unchecked"}
    return boto3.client(service, endpoint_url=sys.argv[1], region_name="us-east-1", **keys)


def policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


iam = client("iam")
iam.create_user(UserName="agent")
iam.put_user_policy(UserName="agent", PolicyName="all", PolicyDocument=policy(Action="*", Resource="*"))
user = iam.create_access_key(UserName="agent")["AccessKey"]
trust = policy(Action="sts:AssumeRole", Principal={"AWS": "*"})
role = iam.create_role(RoleName="visitor", AssumeRolePolicyDocument=trust)["Role"]
session = client("sts").assume_role(RoleArn=role["Arn"], RoleSessionName="visit")["Credentials"]
client("s3").create_bucket(Bucket="reports")
print(json.dumps({"user": user, "session": session}, default=str))
