"""Reads a provider stack's policies back from ministack, and evaluates them."""

from fnmatch import fnmatchcase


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
