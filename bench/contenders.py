"""Four ways to make chains of a role, a key that names it, and a group that uses both."""

import json
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from botocore.exceptions import ClientError

from bench import processes
from bench.sandbox import Json, Sandbox

DIRECT, DEPLOYED, TERRAFORM, SLEEP = "direct", "deployed", "terraform", "sleep"
TITLES = {DIRECT: "iamready --direct", DEPLOYED: "iamready deployed", TERRAFORM: "Terraform", SLEEP: "sleep 10"}
IMAGE = "ami-12c6146b"
AUTO_SCALING = "autoscaling.amazonaws.com"


@dataclass(frozen=True)
class Trial:
    tool: str
    lag: float
    chains: int
    # From the first role's creation to the last group's acceptance, less the lag. None if the run failed.
    past_lag: float | None
    seconds: float
    calls: int
    transitions: int | None
    peak_bytes: int | None


def chain_spec(stack: str, chains: int) -> Json:
    def group(n: int) -> Json:
        size, volume = {"min": 0, "max": 1, "desired": 0}, {"device": "/dev/xvda", "size_gb": 8, "key": f"k{n}"}
        launch = {"image": IMAGE, "instance_type": "t3.micro", "volumes": [volume]}
        return {"service_linked_role": f"r{n}", "size": size} | launch

    return {
        "roles": {f"r{n}": {"service_linked": AUTO_SCALING, "suffix": f"{stack}-{n}"} for n in range(chains)},
        "keys": {f"k{n}": {"users": [f"r{n}"]} for n in range(chains)},
        "groups": {f"g{n}": group(n) for n in range(chains)},
    }


@dataclass(frozen=True)
class Contenders:
    sandbox: Sandbox
    terraform: Path

    def trial(self, tool: str, lag: float, chains: int) -> Trial:
        """Only one deployed trial may run at a time, since a function's calls do not say whose they are."""
        stack, mark = self.sandbox.new_stack(lag), self.sandbox.mark()
        if tool == TERRAFORM:
            finished = self._terraform(stack, chains)
        elif tool == SLEEP:
            finished = self._sleep(stack, chains)
        else:
            finished = self.sandbox.apply(stack, chain_spec(stack, chains), *["--direct"] * (tool == DIRECT))

        calls = self.sandbox.calls(mark)
        calls = [it for it in calls if it.caller == stack or tool == DEPLOYED and it.caller.endswith("Function")]
        roles, groups = (
            [call.time for call in calls if call.accepted and call.action == action]
            for action in ("CreateServiceLinkedRole", "CreateAutoScalingGroup")
        )
        succeeded = finished.code == 0 and len(groups) == chains
        trial = Trial(
            tool=tool,
            lag=lag,
            chains=chains,
            past_lag=max(groups) - min(roles) - lag if succeeded else None,
            seconds=finished.seconds,
            calls=len(calls),
            transitions=self._transitions() if tool == DEPLOYED else None,
            peak_bytes=finished.peak_bytes or None,
        )
        print(trial, *([] if succeeded else [finished.output[-600:]]), sep="\n", file=sys.stderr)
        return trial

    def _transitions(self) -> int:
        """The states that the latest execution entered, and its start and end."""
        states = self.sandbox.client("stepfunctions")
        pages = states.get_paginator("list_executions").paginate(
            stateMachineArn=self.sandbox.outputs["ApplyStateMachineArn"]
        )
        latest = max(pages.search("executions[]"), key=lambda execution: execution["startDate"])["executionArn"]
        # The report is final a moment before the execution is.
        while states.describe_execution(executionArn=latest)["status"] == "RUNNING":
            time.sleep(0.1)
        kinds = states.get_paginator("get_execution_history").paginate(executionArn=latest).search("events[].type")
        return 2 + sum(kind.endswith("StateEntered") for kind in kinds)

    def _terraform(self, stack: str, chains: int) -> processes.Finished:
        folder, program = self.sandbox.folder / stack, self.terraform / "bin/terraform"
        shutil.copy(Path(__file__).with_name("chains.tf"), folder)
        env = self.sandbox.env(stack) | {"CHECKPOINT_DISABLE": "1", "TF_IN_AUTOMATION": "1", "TF_CLI_ARGS": "-no-color"}
        init = processes.run([program, "init", f"-plugin-dir={self.terraform / 'plugins'}"], env, folder)
        if init.code:
            raise SystemExit(init.output)
        variables = [f"-var=name={stack}", f"-var=chains={chains}"]
        return processes.run([program, "apply", "-auto-approve", *variables], env, folder, children=True)

    def _sleep(self, stack: str, chains: int) -> processes.Finished:
        """A script at its best: every role, one sleep, and then the rest."""
        iam, kms, ec2, autoscaling = (self.sandbox.client(it, stack) for it in ("iam", "kms", "ec2", "autoscaling"))
        names, started = [f"{stack}-{n}" for n in range(chains)], time.time()
        try:
            made = [iam.create_service_linked_role(AWSServiceName=AUTO_SCALING, CustomSuffix=name) for name in names]
            time.sleep(10)
            for name, role in zip(names, (answer["Role"]["Arn"] for answer in made), strict=True):
                principal = {"AWS": ["arn:aws:iam::123456789012:root", role]}
                statement = {"Effect": "Allow", "Principal": principal, "Action": "kms:*", "Resource": "*"}
                policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
                key = kms.create_key(Policy=policy)["KeyMetadata"]
                kms.create_alias(AliasName=f"alias/{name}", TargetKeyId=key["KeyId"])
                kms.enable_key_rotation(KeyId=key["KeyId"])
                volume = {
                    "DeviceName": "/dev/xvda",
                    "Ebs": {"VolumeSize": 8, "Encrypted": True, "KmsKeyId": key["Arn"]},
                }
                data = {"ImageId": IMAGE, "InstanceType": "t3.micro", "BlockDeviceMappings": [volume]}
                ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)
                autoscaling.create_auto_scaling_group(
                    AutoScalingGroupName=name,
                    LaunchTemplate={"LaunchTemplateName": name, "Version": "1"},
                    MinSize=0,
                    MaxSize=1,
                    AvailabilityZones=["us-east-1a"],
                    ServiceLinkedRoleARN=role,
                )
        except ClientError as error:
            return processes.Finished(1, str(error), started, time.time(), peak_bytes=0)
        return processes.Finished(0, "", started, time.time(), peak_bytes=0)
