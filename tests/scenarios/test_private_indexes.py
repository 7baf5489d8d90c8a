import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from resolve_env.index import credentials
from resolve_env.index.connection import Connection
from resolve_env.index.transport import Transport
from resolve_env.model.url import Url, local_path
from support.index import FolderIndex
from support.project import TARGET, lock, pins, run, write
from support.server import basic

SECRET = "pl4nt3d-s3cr3t"
LOGIN = basic("me", SECRET)
QUICK = "--no-link-check"
OPENSSL = {"executable": shutil.which("openssl"), "check": True, "capture_output": True}
posix = pytest.mark.skipif(os.name != "posix", reason="needs file modes or a script on PATH")


@pytest.fixture
def private(tmp_path, serve, monkeypatch):
    """Has `a 1`. The default index has a look-alike, `a 9`."""
    monkeypatch.setattr(credentials, "find_spec", lambda name: None)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    own = FolderIndex(tmp_path / "private")
    own.add("a 1", files={"a.py": ""})
    FolderIndex(tmp_path / "index").add("a 9")
    return serve(own)


def name_index(address, option="--index-url"):
    write("requirements.in", f"{option} {address}\na\n")


def relock(*flags):
    return run("lock", "requirements.in", *TARGET, "--gpu", "none", *flags)


def plant(place, server, monkeypatch):
    """Returns the flags that go with it."""
    server.authorization = LOGIN
    monkeypatch.setenv("TOKEN", SECRET)
    write("requirements.in", "a\n")
    if "path" in place:
        server.prefix, server.url = f"/{SECRET}/simple", f"{server.origin}/{SECRET}/simple"
    match place:
        case "userinfo":
            name_index(server.url_as(f"me:{SECRET}"))
        case "lone user":
            server.authorization = basic(SECRET, "")
            name_index(server.url_as(SECRET))
        case "flag":
            return ["--index-url", server.url_as(f"me:{SECRET}")]
        case "variable":
            name_index(server.url_as("me:${TOKEN}"))
        case "variable in path":
            server.authorization = None
            name_index(server.origin + "/${TOKEN}/simple")
        case "variable for userinfo and path":
            monkeypatch.setenv("INDEX", server.url_as(f"me:{SECRET}"))
            name_index("${INDEX}")
        case "netrc":
            write(os.environ["NETRC"], f"machine 127.0.0.1 login me password {SECRET}")
            name_index(server.url)
        case "pip.conf":
            text = f"[install]\nproxy =\nindex-url = {server.url_as(f'me:{SECRET}')}\n"
            monkeypatch.setenv("PIP_CONFIG_FILE", str(write("../pip.conf", text).absolute()))
            monkeypatch.delenv("PIP_INDEX_URL")
        case "proxy":
            server.authorization = None
            monkeypatch.setenv("http_proxy", f"http://me:{SECRET}@{server.host}")
            name_index(server.url)
    return []


def everything_written(tmp_path, *results):
    files = [x for name in ("project", "cache") for x in (tmp_path / name).rglob("*")]
    kept = [x.read_bytes() for x in files if x.is_file() and x.name != "requirements.in"]
    return repr((results, files, kept))


PLACES = ["userinfo", "lone user", "flag", "variable", "variable in path", "netrc", "pip.conf"]
PLACES += ["variable for userinfo and path"]


@pytest.mark.parametrize("place", [*PLACES, "proxy"])
def test_a_planted_secret_is_used_and_reaches_no_output(private, place, monkeypatch, tmp_path):
    flags = plant(place, private, monkeypatch)
    private.json = False
    written = [relock(*flags, "--generate-hashes", "-v"), relock(*flags, "--format", "json")]
    assert ([x.status for x in written], pins()) == ([0, 0], {"a": "1"})
    written.append(relock(*flags, QUICK, "-o", "pylock.toml"))
    assert written[-1].status == (2 if "path" in place else 0)
    written.append(run("check", "requirements.txt", "--format", "json"))
    for status in (401, 503):
        private.fault = lambda handler, status=status: handler.answer(status)
        written.append(relock(*flags, "--rebuild"))
        assert f"HTTP {status}" in written[-1].err
    written.append(relock(*flags, "--offline", "-P", "b", "-c", write("c.txt", "a>1")))
    found = everything_written(tmp_path, written)
    assert SECRET not in found
    assert LOGIN.split()[1] not in found


@pytest.mark.parametrize("place", PLACES)
def test_a_redirect_takes_no_secret_to_another_origin(private, serve, place, monkeypatch):
    flags, elsewhere = plant(place, private, monkeypatch), serve(private.index)
    private.fault = lambda handler: handler.answer(
        302, Location=elsewhere.url + handler.path.removeprefix(private.prefix)
    )
    assert (relock(*flags, QUICK).status, pins()) == (0, {"a": "1"})
    assert elsewhere.sent("Authorization") == set()
    assert SECRET not in repr(elsewhere.requests)


def test_a_listing_cannot_have_a_variable_sent_to_another_origin(private, serve, monkeypatch):
    plant("variable in path", private, monkeypatch)
    elsewhere = serve(private.index)
    private.index.entries["a"][0]["url"] = elsewhere.origin + "/${TOKEN}/a-1-py3-none-any.whl"
    assert relock(QUICK).status == 3
    assert elsewhere.requests
    assert SECRET not in repr(elsewhere.requests)


def test_credentials_that_an_index_repeats_in_links_are_not_kept(private, monkeypatch, tmp_path):
    plant("userinfo", private, monkeypatch)
    entry = private.index.entries["a"][0]
    entry["url"] = f"{private.url_as(f'me:{SECRET}')}/a/{entry['url']}"
    result = relock(QUICK, "-o", "pylock.toml")
    assert result.status == 0
    assert SECRET not in everything_written(tmp_path, result)


@posix
def test_only_the_owner_can_read_the_cache(private, monkeypatch, tmp_path):
    plant("userinfo", private, monkeypatch)
    relock(QUICK)
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("https://me:pw@h/x?download=true#sha256=1", "https://h/x?download=true#sha256=1"),
        ("https://me:p/w+@h/x", "https://h/x"),
        ("https://h/x?private_token=1&ref=main&sig=2&apiKey=3", "https://h/x?ref=main"),
        ("https://h/x?X-Amz-Credential=1&X-Amz-Signature=2#egg=a", "https://h/x#egg=a"),
        ("https://h/x?token=${T}&author=me&design=1", None),
        ("https://${USER}:${T}@h:${PORT}/x.git@main", None),
        ("git+https://h:8443/x.git@main", None),
        ("git+ssh://git@h/x.git@main", None),
        ("git+ssh://git:pw@h/x.git", "git+ssh://h/x.git"),
    ],
)
def test_a_lock_keeps_all_of_an_address_but_its_literal_secrets(typed, kept):
    assert Url(typed).for_lock == (kept or typed)


@pytest.mark.parametrize("password", ["a/b+c=", "a@b:c", "a b#c?", "pässword"])
def test_a_password_in_a_variable_needs_no_escaping(private, monkeypatch, password):
    plant("variable", private, monkeypatch)
    monkeypatch.setenv("TOKEN", password)
    private.authorization = basic("me", password)
    assert relock(QUICK).status == 0


def test_short_values_of_variables_are_masked_only_in_their_own_place(monkeypatch):
    monkeypatch.setenv("V", "1")
    monkeypatch.setenv("TEAM", "V")
    transport = Transport(Connection(), [Url("http://127.0.0.1/v${V}/${TEAM}/simple")])
    failure = transport.failure("http://127.0.0.1/v1/V/simple/a-1.whl", "HTTP 401")
    assert failure.message == (
        "cannot fetch http://127.0.0.1/v${V}/${TEAM}/simple/a-1.whl (HTTP 401)"
    )


def test_a_name_belongs_to_the_first_index_that_has_it(private):
    name_index(private.url, "--extra-index-url")
    assert (relock(QUICK).status, pins()) == (0, {"a": "1"})
    assert lock("a>1", "--extra-index-url", private.url).status == 1


def sign_in_elsewhere(handler):
    if handler.path == "/login":
        return handler.answer(200, b"<a href='/help'>Help</a>", Content_Type="text/html")
    return handler.answer(302, Location="/login")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda handler: handler.answer(401), "HTTP 401"),
        (lambda handler: handler.answer(403), "HTTP 403"),
        (lambda handler: handler.answer(500), "HTTP 500"),
        (lambda handler: handler.reset(), "the connection was cut"),
        (sign_in_elsewhere, "sign-in page"),
        (lambda x: x.answer(200, b"<input type=password>", Content_Type="text/html"), "sign-in"),
        (lambda x: x.hang_up(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"), "was cut"),
    ],
)
def test_an_index_that_fails_does_not_hand_its_names_to_the_next(private, fault, cause):
    private.fault = fault
    name_index(private.url, "--extra-index-url")
    result = relock(QUICK)
    assert (result.status, Path("requirements.txt").exists()) == (3, False)
    assert cause in result.err


def test_an_unset_variable_does_not_hand_names_to_the_next_index(private, monkeypatch):
    monkeypatch.delenv("TOKEN", raising=False)
    name_index(private.origin + "/${TOKEN}/simple", "--extra-index-url")
    result = relock(QUICK)
    assert (result.status, private.requests) == (2, [])
    assert "needs the variable TOKEN, which is not set" in result.err


def test_a_404_for_a_stranger_is_not_remembered_after_signing_in(private):
    private.fault = lambda handler: "Authorization" not in handler.headers and handler.answer(404)
    lock("a", QUICK, "--extra-index-url", private.url)
    lock("a", QUICK, "-U", "--extra-index-url", private.url_as(f"me:{SECRET}"))
    assert pins() == {"a": "1"}


def test_a_cached_listing_does_not_outlive_the_name_of_its_variable(private, monkeypatch):
    plant("variable in path", private, monkeypatch)
    relock(QUICK)
    monkeypatch.setenv("RENAMED", SECRET)
    name_index(private.origin + "/${RENAMED}/simple")
    assert relock().status == 0


def test_the_default_entry_of_netrc_is_sent_nowhere(private):
    write(os.environ["NETRC"], f"default login me password {SECRET}")
    assert lock("a", QUICK, "-i", private.url).status == 0
    assert private.sent("Authorization") == set()


@pytest.mark.parametrize("setting", ["NETRC", "PIP_CONFIG_FILE"])
def test_a_damaged_settings_file_is_named_and_not_quoted(private, monkeypatch, setting):
    monkeypatch.setenv(setting, str(write("../settings", f"{SECRET} 127.0.0.1").absolute()))
    result = lock("a", "-i", private.url)
    assert (result.status, SECRET in result.err) == (2, False)
    assert "settings is not a valid" in result.err


def test_an_unusual_netrc_entry_for_another_host_does_not_matter(private):
    write(os.environ["NETRC"], "machine mail.example login me port 25 password x")
    assert lock("a", QUICK, "-i", private.url).status == 0


@pytest.mark.parametrize("name", [".netrc", "_netrc"])
def test_netrc_is_found_under_either_name(private, monkeypatch, tmp_path, name):
    private.authorization = LOGIN
    monkeypatch.delenv("NETRC")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    write(tmp_path / name, f"machine 127.0.0.1 login me password {SECRET}")
    assert lock("a", QUICK, "-i", private.url).status == 0


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("file://server/share/a%20b", "//server/share/a b"),
        ("file://localhost/srv/wheels", "/srv/wheels"),
        ("file:///C:/wheels", "C:/wheels"),
        ("file://C:/wheels", "C:/wheels"),
    ],
)
def test_a_file_address_keeps_its_server_and_its_drive(address, path):
    assert local_path(address).as_posix() == path


KEYRING = """
    import sys
    print(*sys.argv[1:], file=open({log!r}, "a"))
    assert sys.stdin.read() == ""
    if {host!r} not in sys.argv:
        sys.exit(1)
    print(*["me"] * ("--mode=creds" in sys.argv), {secret!r}, sep="\\n")
"""


@pytest.fixture(params=["module", pytest.param("command", marks=posix)])
def keyring_log(request, private, tmp_path, monkeypatch):
    """A keyring that knows the private index by its host."""
    log = write(tmp_path / "keyring.log", "")
    script = write(
        tmp_path / "bin/keyring.py", KEYRING.format(log=str(log), host=private.host, secret=SECRET)
    )
    write("keyring.py", "raise SystemExit('the project is not the keyring')")
    if request.param == "module":
        monkeypatch.setattr(credentials, "find_spec", lambda name: name == "keyring")
        monkeypatch.setenv("PYTHONPATH", str(script.parent))
    else:
        write(script.with_suffix(""), f"#!{sys.executable}\n{script.read_text()}").chmod(0o755)
    return log


@pytest.mark.parametrize("user", ["", "me"])
def test_keyring_is_asked_once_after_a_401(private, keyring_log, user, tmp_path):
    private.authorization = LOGIN
    private.index.add("b 1")
    result = lock("a b", QUICK, "-i", private.url_as(user) if user else private.url)
    assert (result.status, pins()) == (0, {"a": "1", "b": "1"})
    asked = "get -- {} me" if user else "--mode=creds get -- {}"
    assert keyring_log.read_text().splitlines() == [*map(asked.format, (private.url, private.host))]
    assert SECRET not in everything_written(tmp_path, result)


def test_keyring_is_not_asked_without_a_401_from_a_named_index(private, serve, keyring_log):
    assert lock("a", QUICK, "-i", private.url).status == 0
    private.authorization = LOGIN
    named = serve(private.index)
    named.fault = lambda handler: handler.answer(302, Location=private.origin + handler.path)
    result = lock("a", QUICK, "-i", named.url)
    assert (result.status, keyring_log.read_text()) == (3, "")
    assert "hint: give credentials in the index URL, in ~/.netrc or in keyring" in result.err


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Self-signed, with its key; it serves as authority, server and client."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl command")
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    words += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(words.split(), cwd=path.parent, check=True, capture_output=True)
    return write(path, "".join(path.with_name(x).read_text() for x in ("key.pem", "cert.pem")))


@pytest.fixture
def tls(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate)
    return context


@pytest.mark.parametrize("way", ["--cert", "--trusted-host", "PIP_CERT", "REQUESTS_CA_BUNDLE"])
def test_a_private_authority_is_refused_until_named(
    private, serve, tls, certificate, way, monkeypatch
):
    secure = serve(private.index, tls=tls)
    result = lock("a", QUICK, "-i", secure.url)
    assert (result.status, secure.requests) == (3, [])
    assert "hint: name your CA bundle with --cert" in result.err
    flags = [way, secure.host if way == "--trusted-host" else certificate]
    if way.isupper():
        monkeypatch.setenv(way, str(certificate))
    assert lock("a", QUICK, "-i", secure.url, *([] if way.isupper() else flags)).status == 0


def test_an_authority_that_states_no_key_usage_is_trusted_as_by_pip(private, serve, certificate):
    request = "req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout leaf.key"
    subprocess.run(f"openssl {request} -subj /CN=leaf -out leaf.csr".split(), **OPENSSL)
    write("leaf.cnf", "subjectAltName = IP:127.0.0.1")
    signing = "x509 -req -in leaf.csr -days 2 -set_serial 2 -extfile leaf.cnf -out leaf.pem"
    subprocess.run([*f"openssl {signing}".split(), "-CA", certificate], **OPENSSL)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("leaf.pem", "leaf.key")
    secure = serve(private.index, tls=context)
    assert lock("a", QUICK, "-i", secure.url, "--cert", certificate).status == 0


def test_a_client_certificate_is_presented(private, serve, tls, certificate):
    tls.verify_mode = ssl.CERT_REQUIRED
    flags = (QUICK, "-i", serve(private.index, tls=tls).url, "--cert", certificate)
    assert lock("a", *flags).status == 3
    assert lock("a", *flags, "--client-cert", certificate).status == 0


@pytest.mark.parametrize("setting", ["https_proxy", "all_proxy", "PIP_PROXY"])
def test_a_proxy_and_an_index_each_see_only_their_own_credentials(
    private, serve, tls, certificate, setting, monkeypatch
):
    private.tunnel_to = secure = serve(private.index, tls=tls)
    monkeypatch.setenv(setting, f"http://gate:p%40ss@{private.host}")
    assert lock("a", QUICK, "-i", secure.url_as(f"me:{SECRET}"), "--cert", certificate).status == 0
    headers = ("Proxy-Authorization", "Authorization")
    assert [*map(private.sent, headers)] == [{basic("gate", "p@ss")}, set()]
    assert [*map(secure.sent, headers)] == [set(), {LOGIN}]


@pytest.mark.parametrize("exempt", ["127.0.0.1", "intranet, 127.0.0.0/8"])
def test_no_proxy_goes_around_a_proxy_that_refuses(private, serve, monkeypatch, exempt):
    proxy = serve(private.index)
    proxy.fault = lambda handler: handler.answer(407)
    monkeypatch.setenv("http_proxy", proxy.origin)
    assert "hint: give credentials in the proxy's URL" in lock("a", "-i", private.url).err
    monkeypatch.setenv("no_proxy", exempt)
    assert lock("a", QUICK, "-i", private.url).status == 0
