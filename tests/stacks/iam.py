"""Roles in ministack: makes one, reads a provider stack's policies back, and evaluates them."""

import json
from fnmatch import fnmatchcase

from cloud import Cloud


def create_role(cloud: Cloud, name: str) -> str:
    """Makes a role that Lambda may assume, with all rights on the handler's services."""

    def document(**statement: object) -> str:
        return json.dumps(
            {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]}
        )

    api = cloud.client("iam")
    trust = document(Principal={"Service": "lambda.amazonaws.com"}, Action="sts:AssumeRole")
    role = api.create_role(RoleName=name, AssumeRolePolicyDocument=trust)["Role"]
    rights = document(Action=["s3:*", "cloudformation:*", "lambda:*", "logs:*"], Resource="*")
    api.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=rights)
    return role["Arn"]


def statements(cloud, role):
    """Sid to statement, over all of a role's policies."""
    api = cloud.client("iam")
    assert api.list_attached_role_policies(RoleName=role)["AttachedPolicies"] == []
    found = {}
    for name in api.list_role_policies(RoleName=role)["PolicyNames"]:
        document = api.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"]
        for statement in document["Statement"]:
            assert statement["Effect"] == "Allow"
            assert statement["Sid"] not in found
            found[statement["Sid"]] = statement
    return found


def allows(policy, action, resource):
    """Whether a statement names the action and the resource. Conditions have their own test."""
    return any(
        action in statement["Action"]
        and any(fnmatchcase(resource, r) for r in statement["Resource"])
        for statement in policy.values()
    )


def actions(policy):
    return {action for statement in policy.values() for action in statement["Action"]}
