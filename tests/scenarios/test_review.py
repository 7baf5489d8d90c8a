"""What an upgrade shows a reviewer, and what holding a pin back costs."""

import json

import pytest

from support.project import lock, run, write, write_rule

ADVISORIES = [
    {"id": "X-1", "aliases": ["CVE-2030-1"], "fixed_in": ["1.0.1", "2"], "withdrawn": None},
    {"id": "Y-1", "aliases": ["CVE-2030-1"], "fixed_in": ["2"]},
    {"id": "X-2", "fixed_in": ["2"], "withdrawn": "2030-01-01"},
    {"id": "X-3", "fixed_in": ["0abc"]},
    {"id": "X-4", "fixed_in": []},
]


@pytest.fixture
def upgrade(index):
    """A lock, and then releases that change it in every way."""
    write_rule("old-fault", 'packages = { zoo = "<2", freed = ">=1.1" }')
    write_rule("new-fault", 'packages = { zoo = ">=2", held = ">=1.1" }')
    needs = ("big", "freed", "held", "small")
    index.add("zoo 1", *needs)
    for pin in ("big 1", "freed 1.0", "freed 1.1", "held 1.0", "small 1.0"):
        index.add(pin)
    lock("zoo")
    index.add("zoo 2", *needs)
    for pin in ("big 2", "held 1.1", "small 1.1"):
        index.add(pin)


@pytest.mark.usefixtures("upgrade")
def test_an_upgrade_is_shown_in_the_order_of_interest():
    assert (
        "Changed:\n"
        "  Your requirements: zoo 1 -> 2\n"
        "  New major versions: big 1 -> 2\n"
        "  No longer held back: freed 1.1 (was: old-fault breaks [old-fault])\n"
        "  Newly held back: held 1.0 (otherwise: new-fault breaks [new-fault])\n"
        "  Others: freed 1.0 -> 1.1, small 1.0 -> 1.1\n"
    ) in lock("zoo", "-U").err


@pytest.mark.usefixtures("upgrade")
def test_markdown_has_the_same_and_folds_the_rest():
    text = lock("zoo", "-U", "--format=markdown").out
    assert text.startswith("### Locked 5 packages in requirements.txt\n")
    assert "**Your requirements**\n\n- zoo 1 -\\> 2\n" in text
    assert "<details><summary>Others (2)</summary>" in text


def test_no_text_becomes_markup_a_link_or_a_mention():
    summary = "<b>*x*</b> [y](z) @all #1 https://a.example"
    rule = f'id = "r"\nsummary = "{summary}"\nremedy = "m"\nseverity = "error"\nsymptoms = ["a`b"]'
    write("rules/r.toml", f'{rule}\n[when]\npackages = {{ a = "*" }}\n')
    write("requirements.txt", "a==1\n")
    text = run("check", "--rules=rules", "--format=markdown").out
    assert r"\<b\>\*x\*\</b\> \[y\](z) @&#8203;all #&#8203;1 https:&#8203;//a.example" in text
    assert "- You see: `` a`b ``" in text


@pytest.fixture
def held(index):
    index.add("a 1", "b")
    index.releases("b", "1.1 2")
    write_rule("clash", 'packages = { a = "*", b = ">=2" }', more='move = ["b"]')


def serve_advisories(server):
    body = json.dumps({"vulnerabilities": ADVISORIES}).encode()
    server.fault = lambda call: call.path == "/pypi/b/1.1/json" and call.answer(200, body)


def asked(server):
    return [path for path, _ in server.requests if "/pypi/" in path]


@pytest.mark.usefixtures("held")
def test_a_pin_below_a_fix_draws_a_note_and_is_asked_about_once_a_day(server):
    serve_advisories(server)
    for _ in range(2):
        (note,) = lock("a", "--format=json").json["findings"]
        assert note["summary"].endswith("1 security flaw: CVE-2030-1 (fixed in 2)")
    assert asked(server) == ["/pypi/b/1.1/json"]


@pytest.mark.usefixtures("held")
def test_only_the_index_that_has_a_package_is_asked(index, serve, tmp_path):
    public, private = serve(type(index)(tmp_path / "public")), serve(index)
    lock("a", "--index-url", public.url, "--extra-index-url", private.url)
    assert (asked(public), asked(private)) == ([], ["/pypi/b/1.1/json"])


@pytest.mark.usefixtures("held", "server")
def test_with_no_service_or_offline_it_is_listed_as_not_checked():
    gap = "Vulnerabilities that later releases of b have fixed: "
    assert f"{gap}the index offers no advisories" in lock("a").err
    assert f"{gap}--offline is set" in lock("a", "--offline").err
