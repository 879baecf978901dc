"""Resolves the template's roles and decides requests with ministack's own CloudFormation and IAM engines.

Reads {template, parameters, requests} from stdin. Prints each role's statements, and a decision for each request.
"""

import json
import sys
from typing import Any

from ministack.core import iam_evaluator as iam
from ministack.services.cloudformation import engine

Statements = list[dict[str, Any]]


def statements_by_role(template_text: str, overrides: dict[str, str]) -> dict[str, Statements]:
    template = engine._parse_template(template_text)
    parameters = engine._resolve_parameters(template, [{"Key": k, "Value": v} for k, v in overrides.items()])
    conditions = engine._evaluate_conditions(template, parameters)
    resources = template["Resources"]
    made = {name: {"PhysicalResourceId": name, "Attributes": {"Arn": name}} for name in resources}

    def statements(role: dict[str, Any]) -> Statements:
        managed = [resources[policy["Ref"]]["Properties"] for policy in role.get("ManagedPolicyArns", [])]
        policies = engine._resolve_refs(
            managed + role.get("Policies", []), made, parameters, conditions, {}, "iamready", ""
        )
        return [statement for policy in policies for statement in policy["PolicyDocument"]["Statement"]]

    return {name: statements(it["Properties"]) for name, it in resources.items() if it["Type"] == "AWS::IAM::Role"}


def decide(statements: Statements, request: dict[str, Any]) -> str:
    keys = {key.lower(): value for key, value in request["context"].items()}
    context = iam.EvalContext("", "AssumedRole", "", request["action"], request["resource"], "", service_context=keys)
    return str(iam.evaluate(context, [iam.parse_policy_document({"Statement": statements})]).decision)


if __name__ == "__main__":
    given = json.load(sys.stdin)
    roles = statements_by_role(given["template"], given["parameters"])
    decisions = [decide(roles[request["role"]], request) for request in given["requests"]]
    json.dump({"roles": roles, "decisions": decisions}, sys.stdout)
