import gzip
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest

from resolve_env.index import download, remote_zip, sdist, transport
from resolve_env.index.connection import Connection
from resolve_env.index.remote_zip import RemoteZip
from resolve_env.index.transport import Transport
from resolve_env.system import files
from support.index import metadata_text
from support.project import TARGET, lock, pins, run, write

QUICK = "--no-link-check"
LOCK = Path("requirements.txt")
RIGHT = {"a": "2", "b": "2"}
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
NOISE = random.Random(0).randbytes(100_000)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, pipes or resource limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture
def served(index, server):
    """Giving up on `b 2` would lead to another lock, with `a 1` or `b 1`."""
    index.add("a 1")
    index.add("a 2", "b")
    index.add("b 1")
    index.add("b 2", files={"b.py": "", "noise.bin": NOISE})
    return server


def fail(server, ending, fault, times):
    """Returns the list that failed requests are added to."""
    failed = []

    def maybe(handler):
        if not handler.path.endswith(ending) or len(failed) == times:
            return False
        failed.append(handler.path)
        return fault(handler)

    server.fault = maybe
    return failed


def again(*flags):
    return run("lock", *TARGET, "--gpu", "none", QUICK, *flags)


def forked(prepare, *flags):
    def child():
        prepare()
        os._exit(again(*flags).status)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    return process


def status_of(process):
    process.join()
    return process.exitcode


def flipped(data, at):
    return data[:at] + bytes(255 - x for x in data[at : at + 8]) + data[at + 8 :]


LISTING, WHEEL = "/b/", "b-2-py3-none-any.whl"
ANYWHERE = {
    "reset": (lambda x: x.reset(), "the connection was cut"),
    "silence": (lambda x: x.hang_up(), "the connection was cut"),
    "truncation": (lambda x: x.altered(lambda body: body[:-9]), "the connection was cut"),
    "cut chunks": (lambda x: x.hang_up(OK + b"Transfer-Encoding: chunked\r\n\r\n9\r\n<"), "cut"),
    "429": (lambda x: x.answer(429), "HTTP 429"),
    "500": (lambda x: x.answer(500), "HTTP 500"),
    "522": (lambda x: x.answer(522), "HTTP 522"),
    "bad gzip": (lambda x: x.answer(200, b"plain", Content_Encoding="gzip"), "was damaged"),
    "wrong range": (lambda x: x.answer(206, b"x", Content_Range="bytes 5-5/99"), "wrong part"),
}
FAULTS = {f"{name} {at}": (at, *x) for name, x in ANYWHERE.items() for at in (LISTING, WHEEL)} | {
    "cut page of no stated length": (LISTING, lambda x: x.hang_up(OK + b"\r\n<html><br>"), "cut"),
    "wrong hash": (WHEEL, lambda x: x.answer(200, b"other"), "its hash is not the one"),
    "blank range": (WHEEL, lambda x: x.altered(lambda body: bytes(len(body))), "not a zip file"),
    "damaged member": (
        WHEEL,
        lambda x: x.altered(lambda body: flipped(body, body.find(b"METADATA") + 12)),
        "METADATA is damaged",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_retried_and_a_lasting_one_is_named(served, name):
    ending, fault, cause = FAULTS[name]
    failed = fail(served, ending, fault, times=99)
    result = lock("a", QUICK)
    assert (result.status, LOCK.exists()) == (3, False)
    assert cause in result.err
    assert 3 <= len(failed) <= 5
    failed = fail(served, ending, fault, times=2)
    assert (again().status, pins(), len(failed)) == (0, RIGHT, 2)


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x.stall(),
        lambda x: x.stall(OK + b"Content-Length: 9\r\n\r\n<"),
        lambda x: x.drip(OK + b"\r\n"),
        lambda x: x.drip(OK + b"Endless: "),
    ],
    ids=["stall", "stall in the body", "drip", "drip in the headers"],
)
def test_a_server_that_never_finishes_is_given_up_on(served, fault, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "0.05")
    served.fault = fault
    result = lock("a")
    assert result.status == 3
    assert "no answer in time, 4 times" in result.err or "too slowly, 4 times" in result.err


def test_one_stall_is_retried(served, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "0.5")
    fail(served, WHEEL, lambda x: x.stall(), times=1)
    assert (lock("a", QUICK).status, pins()) == (0, RIGHT)


def test_an_endless_reply_at_a_fair_pace_has_a_deadline(served, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "0.2")
    monkeypatch.setattr(download, "LONGEST_SECONDS", 0)
    served.fault = lambda x: x.drip(OK + b"\r\n", NOISE)
    assert "not finished after" in lock("a").err


def test_retry_after_is_obeyed_up_to_a_limit(served, monkeypatch):
    pauses, asked = [], iter(["3", "9" * 5000, "soon"])
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=pauses.append))
    fail(served, LISTING, lambda x: x.answer(429, Retry_After=next(asked)), times=3)
    assert (lock("a", QUICK).status, pauses) == (0, [3, 20, 0])


@pytest.mark.parametrize(
    ("location", "cause"),
    [("/simple/a/", "too many redirects"), ("file:///a/", "no HTTP"), ("http://[", "no HTTP")],
)
def test_a_redirect_that_leads_nowhere_is_named(served, location, cause):
    served.fault = lambda handler: handler.answer(302, Location=location)
    result = lock("a")
    assert (result.status, cause in result.err) == (3, True)


@pytest.mark.parametrize("kind", ["sdist", "metadata"])
def test_a_wrong_hash_of_a_whole_file_is_retried_and_then_named(index, server, kind):
    server.advertise_metadata = True
    index.add("a 1") if kind == "metadata" else index.add_sdist("a 1", {"PKG-INFO": "Name: a"})
    wrong = (".tar.gz", ".metadata"), lambda x: x.answer(200, b"other")
    fail(server, *wrong, times=99)
    assert "its hash is not the one that the index lists" in lock("a", QUICK).err
    fail(server, *wrong, times=1)
    assert again().status == 0


@pytest.mark.parametrize("refused", ["bytes=-", "bytes="])
def test_a_server_that_refuses_ranges_gives_the_same_lock(served, refused):
    served.fault = lambda x: x.headers.get("Range", "").startswith(refused) and x.answer(416)
    assert (lock("a").status, pins()) == (0, RIGHT)


def from_the_start(handler):
    length = handler.headers["Range"].removeprefix("bytes=-")
    handler.headers.replace_header("Range", f"bytes=0-{length}")
    return False


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x.answer(404),
        lambda x: x.answer(500),
        lambda x: x.answer(206, b"x", Content_Range="bytes -65000-535/536"),
        from_the_start,
    ],
    ids=["404", "500", "a negative start", "the start in place of the end"],
)
def test_a_server_that_mistakes_a_range_from_the_end_gives_the_same_lock(served, fault):
    served.fault = lambda x: x.headers.get("Range", "").startswith("bytes=-") and fault(x)
    assert (lock("a").status, pins()) == (0, RIGHT)


def test_wheels_from_a_server_that_ignores_ranges_are_not_held_in_memory(index, server):
    size = 4 << 20
    path = index.add("a 1", files={"a.py": "x = 1", "big.bin": os.urandom(size)})
    server.ranges = False
    client = Transport(Connection())
    client.get(f"{server.url}/a/", accept="text/html")
    tracemalloc.start()
    wheels = [RemoteZip(client, f"{server.url}/a/{path.name}") for _ in range(6)]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert {wheel.read(wheel.members["a.py"]) for wheel in wheels} == {b"x = 1"}
    # The server, which is in this process, may not have let go of its last copy.
    assert held < 2 * size
    assert len(server.requests) == 1 + len(wheels)


def test_connections_are_used_again(served):
    ports = set()
    served.fault = lambda handler: ports.add(handler.client_address)
    client = Transport(Connection())
    for span in (None, slice(-9, None), slice(0, 9)):
        client.get(f"{served.url}/b/{WHEEL}", span=span)
    assert len(ports) == 1


@pytest.fixture
def locks(served, tmp_path):
    """The text before and after an upgrade. The first is in place, and the cache is empty."""
    lock("a==1", QUICK)
    old = LOCK.read_text()
    lock("a", QUICK, "-U")
    new = LOCK.read_text()
    LOCK.write_text(old)
    shutil.rmtree(tmp_path / "cache")
    return old, new


@posix
def test_a_kill_at_any_change_to_the_disk_damages_nothing(locks, tmp_path):
    again("-U", "--dry-run")
    one_entry = next((tmp_path / "cache").rglob("listings/*"))

    def die_at(step):
        steps = itertools.count()

        def watch(frame, event, function):
            changes = ("write", "chmod", "fsync", "replace", "unlink")
            if event == "c_call" and function.__name__ in changes and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        def watched(*arguments, **options):
            sys.setprofile(watch)
            real(*arguments, **options)
            sys.setprofile(None)

        real = files.replace_file
        for module in list(sys.modules.values()):
            if vars(module).get("replace_file") is real:
                module.replace_file = watched

    seen = set()
    for step in itertools.count():
        one_entry.unlink()
        if status_of(forked(lambda step=step: die_at(step), "-U")) != -signal.SIGKILL:
            break
        seen.add(LOCK.read_text())
        assert (again("-U").status, LOCK.read_text()) == (0, locks[1])
        LOCK.write_text(locks[0])
    assert seen == set(locks)


def room_for(size):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@posix
def test_a_full_disk_leaves_the_old_lock_and_no_litter(locks, tmp_path):
    assert status_of(forked(room_for(50), "-U")) == 3
    assert (LOCK.read_text(), list(tmp_path.rglob("*.tmp"))) == (locks[0], [])
    assert (again("-U").status, LOCK.read_text()) == (0, locks[1])


@posix
def test_no_room_for_a_wheel_is_never_a_different_lock(locks, served, monkeypatch):
    served.ranges = False
    monkeypatch.setattr(download, "_MOST_IN_MEMORY", 1)
    assert (status_of(forked(room_for(50_000), "-U")), LOCK.read_text()) == (3, locks[0])


@posix
def test_eight_runs_at_once_agree(locks, tmp_path):
    start = multiprocessing.get_context("fork").Barrier(8)
    runs = [forked(start.wait, "-U") for _ in range(8)]
    assert [*map(status_of, runs)] == [0] * 8
    assert (LOCK.read_text(), list(tmp_path.rglob("*.tmp"))) == (locks[1], [])
    assert (again("-U", "--offline").status, LOCK.read_text()) == (0, locks[1])


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-3]),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"2", b"1")),
    "made folders": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_changes_no_result(served, damage, tmp_path):
    lock("a")
    right = LOCK.read_text()
    for path in [x for x in (tmp_path / "cache").rglob("*") if x.is_file()]:
        DAMAGE[damage](path)
    LOCK.unlink()
    assert (lock("a").status, LOCK.read_text()) == (0, right)


@pytest.mark.parametrize("obstacle", ["mode", "a file, which stops even root"])
def test_a_cache_that_cannot_be_written_changes_no_result(locks, obstacle, tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir(0o500) if obstacle == "mode" else cache.touch()
    assert (again("-U").status, LOCK.read_text()) == (0, locks[1])


@posix
def test_a_lock_keeps_its_mode_and_a_pipe_stays_a_pipe(locks):
    LOCK.chmod(0o640)
    again("-U")
    assert LOCK.stat().st_mode & 0o777 == 0o640
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.replace_file(Path("pipe"), b"text")
        assert (reader.read(), Path("pipe").is_fifo()) == (b"text", True)


def test_archive_members_never_leave_their_folder(index, server, tmp_path, monkeypatch):
    names = ["../escaped.py", "../../escaped.py", str(tmp_path / "escaped.py"), "..\\escaped.py"]
    members = dict.fromkeys(names, "")
    index.add("a 1", "b", files=members)
    source = index.add_sdist("b 1", members | {"PKG-INFO": metadata_text("b", "1")})
    assert (lock("a").status, pins()) == (0, {"a": "1", "b": "1"})
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "project"))
    with source.open("rb") as data, sdist.unpacked(data, source.name) as root:
        assert [x for x in tmp_path.rglob("*escaped*") if not x.is_relative_to(root)] == []


@pytest.mark.parametrize(
    "name", ["a-2-py3-none-any/../../x.whl", "a-2-py3-none-any.\\..\\x.whl", "a-2\n.tar.gz"]
)
def test_listed_names_that_are_not_plain_file_names_are_left_out(index, server, name):
    index.add("a 1")
    index.entries["a"].append(index.entries["a"][0] | {"filename": name})
    assert (lock("a", QUICK).status, pins()) == (0, {"a": "1"})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"url": "file:///a-1-py3-none-any.whl"}, "it links to a local file"),
        ({"hashes": {"sha256": "00\n--no-index"}}, "a hash that is not hexadecimal"),
    ],
)
def test_a_listing_cannot_reach_local_files_or_write_lines_of_a_lock(served, entry, cause):
    served.index.entries["a"][0].update(entry)
    result = lock("a", "--generate-hashes")
    assert (result.status, cause in result.err) == (3, True)


def test_a_file_that_says_it_is_too_large_is_not_fetched(served):
    failed = fail(served, WHEEL, lambda x: x.answer(200, Content_Length=5 << 30), times=99)
    assert "larger than 4,096 MiB" in lock("a").err
    assert len(failed) == 1


def test_a_listing_that_expands_past_the_limit_is_refused(served, monkeypatch):
    monkeypatch.setattr(transport, "MAX_LISTING_BYTES", 1 << 20)
    served.fault = lambda x: x.answer(200, gzip.compress(bytes(2 << 20)), Content_Encoding="gzip")
    assert "larger than 1 MiB" in lock("a").err


def test_archives_that_expand_past_the_limits_are_refused(index, monkeypatch):
    monkeypatch.setattr(remote_zip, "MAX_MEMBER_BYTES", 9)
    monkeypatch.setattr(sdist, "MAX_EXPANDED_BYTES", 9)
    index.add("a 1")
    index.add_sdist("b 1", {"PKG-INFO": metadata_text("b", "1")})
    for result in (lock("a"), lock("b")):
        assert (result.status, "expands to over" in result.err) == (3, True)


def test_inputs_past_the_limits_are_refused(index):
    for depth in range(60):
        write(f"{depth}.in", f"-r {depth + 1}.in")
    assert "nested more than 50 deep" in again("0.in").err
    with open("large.in", "wb") as file:
        file.truncate(files.MAX_INPUT_BYTES + 1)
    assert "large.in is larger than 64 MiB" in again("large.in").err
    write("pyproject.toml", "x = " + "[" * 5000)
    assert "pyproject.toml is nested too deeply" in again("pyproject.toml").err
