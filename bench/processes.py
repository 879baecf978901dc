"""Runs a command, and measures its time and memory. Linux only."""

import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MB = 1_000_000
SAMPLE_EVERY = 0.05
# Finding children reads all of /proc, so it is done only at every so-manyth sample.
SAMPLES_PER_SEARCH = 5


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    started: float
    ended: float
    peak_bytes: int

    @property
    def seconds(self) -> float:
        return self.ended - self.started


def memory(pid: int, field: str) -> int:
    """`VmRSS` is resident now, and `VmHWM` the most that ever was. 0 once the process has ended."""
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE):
            return int(found[1]) * 1024
    return 0


def run(command: Sequence[str | Path], env: Mapping[str, str], folder: Path, *, children: bool = False) -> Finished:
    """With `children`, the peak is of the process and all that it has started, together."""
    with tempfile.TemporaryFile() as output:
        started = time.time()
        process = subprocess.Popen(command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        done, peak = threading.Event(), 0

        # The kernel's own figure at exit would include this interpreter, from before the exec.
        def sample() -> None:
            nonlocal peak
            family, samples = [process.pid], 0
            while True:
                if children and samples % SAMPLES_PER_SEARCH == 0:
                    with suppress(psutil.NoSuchProcess):
                        family[1:] = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
                together = sum(memory(pid, "VmRSS") for pid in family)
                peak, samples = max(peak, together, memory(process.pid, "VmHWM")), samples + 1
                if done.wait(SAMPLE_EVERY):
                    return

        sampler = threading.Thread(target=sample, daemon=True)
        sampler.start()
        code, ended = process.wait(), time.time()
        done.set()
        sampler.join()
        output.seek(0)
        return Finished(code, output.read().decode(errors="replace"), started, ended, peak)
