"""Fuzz the parsers: `python tests/fuzz/run.py [--seconds N] [--seed N] [TARGET...]`.

A parser may give a value or one of our errors, in time that grows with its input and no faster.
Anything else is a finding: it is printed, its input is saved, and the exit status is 1.
Needs a POSIX timer.
"""

import argparse
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import NoReturn

from targets import TARGETS, Target

# Processor time, so that a busy machine makes no findings.
_LIMIT_SECONDS = 3
_PUMPED_BYTES = 8000
_ODD = (
    *(b"\0", b"\xff", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\r", b"\n", b"\t", b" ", b"\x0c"),
    *(b"9" * 4400, b"-1", b"true", b"[]", b"{}", b'""', b"\\u0000", b"\\ud800", b"://["),
    *(x.encode() for x in "\ufeff\xa0\u2028\x85\xb2\u0663\u0130\u017f\"'\\#[](){}=;:,.@*/<-"),
)


class TooSlow(BaseException):
    """Not an Exception, so that no parser catches it."""


def _expire(*_: object) -> NoReturn:
    raise TooSlow


def _piece(rng: random.Random, data: bytes) -> slice:
    start = rng.randint(0, len(data))
    if rng.random() < 0.5 and (word := re.compile(rb'"[^"\n]*"|[\w.]+').search(data, start)):
        return slice(*word.span())
    return slice(start, start + rng.choice((0, 0, 1, 1, 2, 4, 12, 40)))


def _fragment(rng: random.Random, target: Target) -> bytes:
    seed = rng.choice(target.seeds)
    return rng.choice((seed[_piece(rng, seed)], rng.choice(_ODD), rng.randbytes(1), b""))


def _mutated(rng: random.Random, target: Target, data: bytes) -> bytes:
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, new = _piece(rng, data), _fragment(rng, target)
        # Overwriting keeps a binary format's offsets true.
        stop = at.start + len(new) if rng.random() < 0.3 else at.stop
        data = data[: at.start] + new + data[stop:]
    return data


class Fuzzer:
    def __init__(self, name: str, seed: int, out: Path) -> None:
        self.runs = 0
        self.findings: set[str] = set()
        self._name, self._target, self._out = name, TARGETS[name], out
        self._rng = random.Random(f"{name} {seed}")
        self._corpus = list(self._target.seeds)
        self._outcomes: set[str] = set()

    def step(self) -> None:
        rng = self._rng
        data = _mutated(
            rng, self._target, rng.choice(rng.choice((self._corpus, self._target.seeds)))
        )
        self._run(data)
        if rng.random() < 0.15:
            self._pump(rng.choice((data, rng.choice(self._target.seeds))))

    def _pump(self, data: bytes) -> None:
        """Repeat one piece, then four times as often: a square law takes 16 times as long."""
        at = _piece(self._rng, data)
        unit = data[at] or _fragment(self._rng, self._target) or b" "
        head, tail = data[: at.start], self._rng.choice((b"", *_ODD[4:8], b"!")) + data[at.stop :]
        times = _PUMPED_BYTES // len(unit)
        small = self._run(head + unit * times + tail)
        if 0.015 < small < _LIMIT_SECONDS:
            large = head + unit * times * 4 + tail
            if all(max(0.25, 10 * small) < self._run(large) < _LIMIT_SECONDS for _ in range(2)):
                self._run(large, limit=3 * small)

    def _run(self, data: bytes, limit: float = _LIMIT_SECONDS) -> float:
        self.runs += 1
        start = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, limit)
            try:
                self._target.parse(data)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except self._target.errors as error:
            if (place := _place(error)) not in self._outcomes and len(data) < _PUMPED_BYTES / 2:
                self._outcomes.add(place)
                self._corpus.append(data)
        except (Exception, TooSlow) as error:
            self._report(_place(error), data)
        return time.process_time() - start

    def _report(self, place: str, data: bytes) -> None:
        if place not in self.findings:
            self.findings.add(place)
            saved = self._out / f"{self._name}-{len(self.findings)}"
            saved.write_bytes(data)
            print(f"{saved}: {place}", flush=True)


def _place(error: BaseException) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    file, line = [places[-1], *(x for x in places if "resolve_env" in x[0])][-1]
    return f"{type(error).__name__} at {Path(file).name}:{line}"


def fuzz(name: str, seconds: float, seed: int, out: Path) -> int:
    fuzzer, end = Fuzzer(name, seed, out), time.monotonic() + seconds
    signal.signal(signal.SIGPROF, _expire)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for data in TARGETS[name].seeds:
            TARGETS[name].parse(data)
        while time.monotonic() < end:
            fuzzer.step()
    used = f"{fuzzer.runs} runs in {time.process_time():.0f} s of processor time"
    print(f"{name}: {used}, {len(fuzzer.findings)} findings", flush=True)
    return len(fuzzer.findings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"default: all of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if unknown := set(given.targets) - TARGETS.keys():
        parser.error(f"{min(unknown)} is not a target")
    out = Path(tempfile.mkdtemp(prefix="fuzz-"))
    jobs = [(name, given.seconds, given.seed, out) for name in given.targets or TARGETS]
    with multiprocessing.Pool(len(jobs), maxtasksperchild=1) as pool:
        return int(any(pool.starmap(fuzz, jobs, chunksize=1)))


if __name__ == "__main__":
    sys.exit(main())
