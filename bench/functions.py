"""Each function's package, memory and start."""

import io
import json
import subprocess
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from statistics import median

from bench import sandbox
from bench.contenders import chain_spec
from bench.processes import MB
from bench.report import megabytes, table, targets
from bench.settings import Settings
from bench.tools import FUNCTIONS

STARTS = 9


def measure(settings: Settings) -> str:
    resident = resident_bytes(settings.binaries)
    zipped = {name: zipped_bytes(settings.binaries / name) for name in resident}
    starts = {name: [1000 * first_request(settings.binaries / name) for _ in range(STARTS)] for name in resident}
    rows = [
        [f"`{name}`", megabytes(zipped[name]), megabytes(resident[name]), f"{median(ms):.0f} ({max(ms):.0f})"]
        for name, ms in sorted(starts.items())
    ]
    largest, fullest, slowest = max(zipped.values()), max(resident.values()), max(map(max, starts.values()))
    verdicts = [
        ("at most 10 MB zipped", megabytes(largest), largest <= 10 * MB),
        ("at most 64 MB resident", megabytes(fullest), fullest <= 64 * MB),
        ("at most 50 ms from process start to the first AWS request", f"{slowest:.0f} ms at worst", slowest <= 50),
    ]
    return "\n".join([table(["function", "zipped", "resident", "first request, ms"], rows), targets(verdicts)])


def zipped_bytes(binary: Path) -> int:
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(binary, "bootstrap")
    return package.tell()


def resident_bytes(binaries: Path) -> dict[str, int]:
    """Peaks over a stack's life, which gives every function real work."""
    with sandbox.deployed(binaries) as cloud:
        stack = cloud.new_stack(2)
        spec = chain_spec(stack, 1)
        spec["roles"]["app"] = {"trust": ["glue.amazonaws.com"]}
        spec["lake_formation"] = {"it": {"principal": "app", "permissions": ["DESCRIBE"], "database": {"name": "shop"}}}
        spec["gcp_iam"] = {"it": {"project": stack, "role": "roles/browser", "members": ["user:ana@example.com"]}}
        applied = cloud.apply(stack, spec)
        sweep(cloud)
        wait_in_cloudformation(cloud, stack, f"arn:aws:iam::123456789012:role/{stack}-app")
        for finished in (applied, cloud.run(stack, "destroy", stack, "--yes")):
            if finished.code:
                raise SystemExit(finished.output)
        peaks = cloud.function_peaks()
    if idle := set(FUNCTIONS) - peaks.keys():
        raise SystemExit(f"nothing ran {', '.join(sorted(idle))}")
    return peaks


def sweep(cloud: sandbox.Sandbox) -> None:
    states = cloud.client("stepfunctions")
    execution = states.start_execution(stateMachineArn=cloud.outputs["SweepStateMachineArn"])["executionArn"]
    while (status := states.describe_execution(executionArn=execution)["status"]) == "RUNNING":
        time.sleep(0.2)
    if status != "SUCCEEDED":
        raise SystemExit(f"the sweep is {status}")


def wait_in_cloudformation(cloud: sandbox.Sandbox, stack: str, role: str) -> None:
    properties = {"ServiceToken": cloud.outputs["ServiceToken"], "RoleArn": role}
    template = {"Resources": {"Ready": {"Type": "Custom::IamReady", "Properties": properties}}}
    cloudformation = cloud.client("cloudformation")
    cloudformation.create_stack(StackName=stack, TemplateBody=json.dumps(template))
    cloudformation.get_waiter("stack_create_complete").wait(StackName=stack, WaiterConfig={"Delay": 1})


def first_request(binary: Path) -> float:
    """Seconds from starting the process, with an invocation waiting, until its first call to AWS arrives."""
    arrivals: Queue[float] = Queue()

    class LambdaAndAws(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.send_header("Lambda-Runtime-Aws-Request-Id", "first")
            self.send_header("Lambda-Runtime-Deadline-Ms", str(round(time.time() + 60) * 1000))
            self.send_header("Content-Length", str(len(event)))
            self.end_headers()
            self.wfile.write(event)

        def do_POST(self) -> None:
            if self.headers.get("Authorization", "").startswith("AWS4"):
                arrivals.put(time.perf_counter())

    with ThreadingHTTPServer(("127.0.0.1", 0), LambdaAndAws) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        # Only the API and the custom resource read their event before they call AWS, so one event serves for all.
        request = {"httpMethod": "GET", "resource": "/stacks", "requestContext": {"httpMethod": "GET"}}
        ids = dict.fromkeys(["StackId", "RequestId", "LogicalResourceId"], "first")
        wait = {"RequestType": "Create", "ResourceProperties": {"RoleArn": "arn:aws:iam::123456789012:role/first"}}
        event = json.dumps({"ResponseURL": f"http://{address}"} | ids | wait | request).encode()
        env = {
            "AWS_LAMBDA_RUNTIME_API": address,
            "AWS_LAMBDA_FUNCTION_NAME": "first",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "HOME": "/nonexistent",
            "IAMREADY_DEPLOYMENT": "iamready",
        }
        started = time.perf_counter()
        with subprocess.Popen([binary], env=env, stdout=subprocess.DEVNULL) as process:
            try:
                return arrivals.get(timeout=30) - started
            finally:
                process.kill()
                server.shutdown()
