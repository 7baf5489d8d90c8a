import shutil
from pathlib import Path

import pytest

from resolve_env.authoring.lint import lint
from resolve_env.rules.rule_set import RuleSet
from support.knowledge import KNOWLEDGE
from support.project import run, write, write_rule

ANY_A = 'packages = { a = "*" }'


@pytest.mark.parametrize(
    "rule", RuleSet.load([KNOWLEDGE.rules_folder]).rules, ids=lambda rule: rule.id
)
def test_each_builtin_rule_is_complete_and_tells_its_failing_pins_from_its_passing_ones(rule):
    assert lint([rule], KNOWLEDGE) == []


@pytest.mark.parametrize(
    ("when", "more", "message"),
    [
        (ANY_A, 'symptom = "x"', "symptom: unknown key\nhint: did you mean symptoms?"),
        (f'{ANY_A}\ngpu = "T4"', "", "when.gpu: unknown key"),
        ('packages = { a = ">=2,<1" }', "", "when.packages.a: the range '>=2,<1' is empty"),
        ("packages = { a = 2 }", "", "when.packages.a: expected a list of texts in quotes"),
        ('packages = { a.b = "*" }', "", "when.packages.a: expected a range\nhint: put a name"),
        ('packages = { A = "*", a = "*" }', "", "when.packages.a: this package is named twice"),
        ('python = "<3.9"', "", "when.packages: a value is required"),
        (f'{ANY_A}\ncuda = "<12"', "", "when.cuda: this describes the torch build"),
        (f'{ANY_A}\nplatform = "darwin"', "", "when.platform: 'darwin' is not linux"),
        (ANY_A, 'evidence = "sure"', "evidence: 'sure' is not one of reproduced, source"),
        (ANY_A, "format = 3", "format: format 3 is newer than this release reads (2)"),
        (ANY_A, 'move = ["b"]', "move: b is not among the rule's packages"),
        (f"{ANY_A}\nenforced = 1", "", "when.enforced: expected true or false"),
    ],
)
def test_a_bad_rule_is_an_error_with_its_file_and_key(when, more, message):
    write_rule("mine", when, more=more)
    result = run("rules", "list", "--rules", "rules")
    assert result.status == 2
    assert result.err.startswith(f"error: {Path('rules/mine.toml')}: {message}")


def test_an_id_cannot_be_used_twice():
    write_rule("torch-numpy2-abi", ANY_A)
    assert "id: 'torch-numpy2-abi' is already the id of" in run("rules", "lint", "rules").err
    assert run("rules", "list", "--rules", "rules", "--no-builtin-rules").status == 0


def test_lint_finds_examples_on_the_wrong_side():
    write_rule("mine", 'packages = { a = "<2" }\n[probe]\nfails = ["a==2"]\npasses = ["a==1"]')
    result = run("rules", "lint", "rules", "--no-builtin-rules")
    assert result.status == 1
    assert [line.partition(": ")[2] for line in result.out.splitlines()] == [
        "cause: a value is required",
        "sources: a value is required",
        "symptoms: a value is required",
        "probe.fails: the rule is clear for these pins",
        "probe.passes: the rule is broken for these pins",
    ]


def test_the_example_in_the_manual_passes_lint():
    manual = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    write("rules/example.toml", manual.split("```toml\n")[1].split("```")[0])
    assert run("rules", "lint", "rules").status == 0


def test_list_and_show():
    assert "torch-numpy2-abi" in run("rules", "list", "NumPy").out
    assert "torch-numpy2-abi" not in run("rules", "list", "gradio").out
    assert "torch<2.3 with numpy>=2" in run("rules", "show", "torch-numpy2-abi").out
    assert "did you mean torch-numpy2-abi?" in run("rules", "show", "torch-numpy-abi").err


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ('remedy = "Use a newer a. Or hold b back."', "a>=2"),
        ('remedy = "Hold b back. Or use a newer a."', "b<3"),
        ('format = 2\nmove = ["a"]\nremedy = "Hold b back."', "a>=2"),
        ('format = 2\nmove = ["b"]\nremedy = "Use a newer a."', "b<3"),
    ],
)
def test_the_package_to_move_is_a_key_and_in_format_1_the_one_that_the_remedy_names(keys, wanted):
    head = f'id = "mine"\nsummary = "s"\nseverity = "error"\n{keys}'
    write("rules/mine.toml", f'{head}\n[when]\npackages = {{ a = "<2", b = ">=3" }}')
    write(
        "uv.lock", '[[package]]\nname = "a"\nversion = "1"\n[[package]]\nname = "b"\nversion = "3"'
    )
    result = run("check", "uv.lock", "--rules", "rules", "--format", "json")
    assert result.json["findings"][0]["fix"] == f"uv add '{wanted}'"


def test_only_the_rules_about_some_packages_are_given():
    rules = RuleSet.load([], KNOWLEDGE.rules_folder)
    about_flask = rules.in_force((), ["flask1-jinja2-escape"], about={"flask"})
    expected = {rule.id for rule in rules.rules if "flask" in rule.packages}
    assert {rule.id for rule in about_flask} == expected - {"flask1-jinja2-escape"}


def test_installed_rules_are_read_again_after_another_install(tmp_path):
    package = tmp_path / "site-packages" / "knowledge"
    for name in ("flask", "httpx"):
        shutil.rmtree(package, ignore_errors=True)
        shutil.copytree(KNOWLEDGE.rules_folder / name, package / "rules" / name)
        (package / "__init__.py").write_text(f"# {name}")
        found = RuleSet.load([], package / "rules").rules
        assert {rule.path.parent.name for rule in found} == {name}
