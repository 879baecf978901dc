"""`validate` at the limits and past them, under a memory cap."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import processes
from bench.report import spread, table, targets
from bench.settings import Settings

MAX_BYTES, MAX_RESOURCES, MAX_DEPTH = 256 * 1024, 500, 32
CAP_MIB = 64
RUNS = 5
VALID, REFUSED = 0, 2


def at_the_limits() -> str:
    """As many roles as a stack may have, with inline policies that fill the file."""

    def spec(actions: int) -> str:
        allowed = ", ".join(f"s3:Get{n}" for n in range(actions))
        policy = f"{{Version: '2012-10-17', Statement: [{{Effect: Allow, Resource: '*', Action: [{allowed}]}}]}}"
        role = f"{{trust: [ec2.amazonaws.com], inline_policies: {{p: {policy}}}}}"
        return "name: large\nroles:\n" + "".join(f"  r{n}: {role}\n" for n in range(MAX_RESOURCES))

    return max((text for actions in range(1, 60) if len(text := spec(actions)) <= MAX_BYTES), key=len)


def inputs() -> Iterator[tuple[str, str | Path, int, str]]:
    """Each is a title, the spec or its path, the exit status that it must get, and a word of the answer."""
    large = at_the_limits()
    yield f"{MAX_RESOURCES} roles in {len(large) // 1024} KiB", large, VALID, ""
    levels = "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]\n" for n in range(1, 13))
    yield "aliases that expand to 10¹² items", f"name: bomb\nl0: &l0 x\n{levels}", REFUSED, "alias"
    wide = f"name: wide\na: &a {'x' * 100_000}\nb: [{'*a,' * 50_000}]\n"
    yield "50,000 aliases of a 100 kB text", wide, REFUSED, "alias"
    yield "lists nested 100,000 deep", f"name: deep\ntags: {'[' * 100_000}{']' * 100_000}\n", REFUSED, str(MAX_DEPTH)
    many = "name: many\nroles:\n" + "".join(f"  r{n}: {{trust: [ec2.amazonaws.com]}}\n" for n in range(6000))
    yield "6,000 roles", many, REFUSED, str(MAX_RESOURCES)
    yield "an endless file", Path("/dev/zero"), REFUSED, "256"


def measure(settings: Settings) -> str:
    rows, slowest = [], {VALID: 0.0, REFUSED: 0.0}
    capped = ["/bin/sh", "-c", f'ulimit -d {CAP_MIB * 1024} && exec "$@"', "sh", str(settings.binaries / "iamready")]
    # Each thread's stack counts against the cap, so their number must not follow the machine's.
    env = {"TOKIO_WORKER_THREADS": "2", "AWS_EC2_METADATA_DISABLED": "true"}
    with tempfile.TemporaryDirectory() as folder:
        for title, spec, status, word in inputs():
            path = spec if isinstance(spec, Path) else Path(folder, "spec.yaml")
            if isinstance(spec, str):
                path.write_text(spec)
            runs = [processes.run([*capped, "validate", path], env, Path(folder)) for _ in range(RUNS)]
            for run in runs:
                if run.code != status or word not in run.output:
                    raise SystemExit(f"{title}: exit status {run.code}\n{run.output[:600]}")
            slowest[status] = max(slowest[status], *(run.seconds for run in runs))
            rows.append([title, "valid" if status == VALID else "refused", spread([run.seconds for run in runs])])
    verdicts = [
        ("a spec at the limits in under 1 s", f"{slowest[VALID]:.2f} s at worst", slowest[VALID] < 1),
        (
            f"bad input refused in under 1 s and {CAP_MIB} MiB",
            f"{slowest[REFUSED]:.2f} s at worst",
            slowest[REFUSED] < 1,
        ),
    ]
    return "\n".join([table(["spec", "answer", "seconds"], rows), targets(verdicts)])
