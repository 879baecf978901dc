"""Checks that iamready works when it is installed or deployed as a user would, away from the checkout."""

import argparse
import json
import os
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from bench import sandbox, tools
from bench.tools import ROOT

UNPUBLISHED = ("--exclude=iamready-e2e", "--exclude=iamready-sim")


def run(*command: str | Path, folder: Path, env: Mapping[str, str] | None = None, quiet: bool = False) -> None:
    print("+", *command, flush=True)
    if subprocess.run(
        command, cwd=folder, env=env, stdout=subprocess.DEVNULL if quiet else None, check=False
    ).returncode:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")


def cargo_install(scratch: Path, build: Path, *source: str | Path) -> Path:
    """In debug, which proves the same of the packaging in a third of the time."""
    env = dict(os.environ, CARGO_TARGET_DIR=str(build), CARGO_PROFILE_DEV_DEBUG="false", CARGO_INCREMENTAL="0")
    run("cargo", "install", "--debug", "--locked", "--root", scratch, *source, folder=scratch, env=env)
    return scratch / "bin/iamready"


def apply_example(cloud: sandbox.Sandbox, *flags: str) -> None:
    stack = cloud.new_stack(lag=2)
    example = (ROOT / "examples/web.yaml").read_text()
    (cloud.folder / stack / "spec.yaml").write_text(example.replace(": web\n", f": {stack}\n"))
    finished = cloud.run(stack, "apply", "spec.yaml", *flags)
    print(finished.output, flush=True)
    if finished.code:
        raise SystemExit(f"apply ended with status {finished.code}")


def try_installed(iamready: Path, scratch: Path) -> None:
    run(iamready, "demo", folder=scratch)
    with sandbox.start(iamready, ["--no-deploy"]) as cloud:
        apply_example(cloud, "--direct")


def from_git(scratch: Path, build: Path) -> None:
    """What is committed, not what is in the working tree."""
    try_installed(cargo_install(scratch, build, "--git", ROOT.as_uri(), "iamready"), scratch)


def from_packages(scratch: Path, build: Path) -> None:
    package = ["cargo", "package", "--workspace", *UNPUBLISHED, "--locked", "--no-verify", "--allow-dirty"]
    run(*package, "--target-dir", scratch, folder=ROOT)
    crates = {}
    for archive in scratch.glob("package/*.crate"):
        with tarfile.open(archive) as files:
            files.extractall(scratch / "crates")
        crates[archive.stem.rpartition("-")[0]] = scratch / "crates" / archive.stem
    command = crates.pop("iamready")
    # The unpacked packages stand in for the registry. `metadata` notes that in the lock file, and moves no version.
    patches = [f"--config=patch.crates-io.{name}.path={json.dumps(str(path))}" for name, path in crates.items()]
    run("cargo", "metadata", "--format-version=1", *patches, folder=command, quiet=True)
    iamready = cargo_install(scratch, build, "--path", command, *patches)
    # An installed copy has no sources to read.
    (scratch / "crates").rename(scratch / "gone")
    try_installed(iamready, scratch)


def with_sam(scratch: Path, _: Path) -> None:
    sam = tools.install("sam", ROOT / "tests/e2e/tests/service/python/sam.txt") / "sam"
    iamready = tools.build_release() / "iamready"
    # A recent check keeps SAM from asking the package index for a newer version.
    (scratch / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time(), "telemetryEnabled": False}))
    settings = {"__SAM_CLI_APP_DIR": str(scratch), "SAM_CLI_POLL_DELAY": "0.5"}
    with sandbox.start(iamready, ["--no-deploy"]) as cloud:
        builder = {name: value for name, value in tools.with_cargo_lambda().items() if not name.startswith("AWS_")}
        run(sam, "build", folder=ROOT, env=cloud.env("sam") | builder | settings)
        run(sam, "deploy", "--no-progressbar", folder=ROOT, env=cloud.env("sam") | settings)
        apply_example(cloud)


CHECKS = {"git": from_git, "packages": from_packages, "sam": with_sam}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check-release", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS), help="the checks to run")
    parser.add_argument("--target-dir", type=Path, metavar="DIR", help="where both installs build (target/install)")
    args = parser.parse_args()
    build = (args.target_dir or tools.target_folder() / "install").resolve()
    for name in args.only:
        with tempfile.TemporaryDirectory(prefix="iamready-release-") as scratch:
            CHECKS[name](Path(scratch), build)
        print(f"passed: {name}", flush=True)


if __name__ == "__main__":
    main()
