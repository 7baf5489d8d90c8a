"""The one loop, with evidence that the tests make up."""

import io
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from resolve_env.commands.lock import open_request
from resolve_env.model.bounds import Bounds
from resolve_env.model.finding import Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.plan import MAX_ROUNDS, Goal, Objection, find_plan, judge_plan
from resolve_env.planner.request import new_request
from resolve_env.solver.proof import ConflictError
from resolve_env.system.progress import no_progress
from support.project import Venv, lock, run, write, write_rule


class Dislikes:
    """A whole new kind of evidence: it objects to some releases of one package."""

    def __init__(self, name, versions, *, may_move_pins=False):
        self.name = name
        self.bounds = Bounds.parse(versions)
        self.may_move_pins = may_move_pins
        self.seen = []

    def objections(self, plan):
        version = plan.versions[self.name]
        is_new = version not in self.seen
        self.seen.append(version)
        if not (is_new and version in self.bounds):
            return []
        when = Conditions({self.name: Bounds.parse(f"=={version}")})
        rule = Rule(f"no-{self.name}", "it is disliked", "Move on.", when=(when,))
        return [Objection(rule, self.may_move_pins)]

    def report(self, plan, known):
        finding = Finding(f"no-{self.name}", "warning", {self.name: None}, "disliked", "Move on.")
        findings = (finding,) if plan.versions[self.name] in self.bounds else ()
        return PartialReport(findings, checked=(f"a taste in {self.name}",))


@pytest.fixture
def plan_for(index):
    index.releases("a", "1 2 3 4")
    index.releases("b", "1 2 3")

    def plan(requirements, *evidence, **freedom):
        write("requirements.in", requirements.replace(" ", "\n"))
        flags = {"python-version": "3.11", "platform": "linux", "gpu": "none"}
        with open_request(new_request(flags), no_progress) as opened:
            return find_plan(Goal(opened.problem, for_a_lock=True, **freedom), evidence)

    return plan


def versions(plan):
    return {name: str(version) for name, version in plan.versions.items()}


def test_a_new_kind_of_evidence_is_one_class_and_its_rule_is_the_reason(plan_for):
    evidence = Dislikes("a", ">=3")
    plan = plan_for("a b", evidence)
    assert versions(plan) == {"a": "2", "b": "3"}
    assert [rule.id for rule in plan.resolution.held_back["a"].rules] == ["no-a"]
    report = judge_plan(plan, [evidence])
    assert (report.findings, report.checked[1:]) == ((), ("a taste in a",))


def test_dear_evidence_sees_only_plans_with_which_the_cheap_is_content(plan_for):
    dear = Dislikes("a", "==2")
    assert versions(plan_for("a", Dislikes("a", ">=3"), dear)) == {"a": "1"}
    assert dear.seen == [Version("2"), Version("1")]


def test_an_objection_that_cannot_be_met_is_dropped_and_reported_and_others_still_count(plan_for):
    evidence = [Dislikes("a", "==4"), Dislikes("b", "==3")]
    plan = plan_for("a==4 b", *evidence)
    assert versions(plan) == {"a": "4", "b": "2"}
    assert [objection.rule.id for objection in plan.objections] == ["no-b"]
    assert [finding.id for finding in judge_plan(plan, evidence).findings] == ["no-a"]


@pytest.mark.parametrize(
    ("may_move_pins", "freedom", "expected"),
    [
        (True, {"may_relax": True}, "3"),
        (True, {"may_relax": True, "keep": {"a"}}, "4"),
        (True, {}, "4"),
        (False, {"may_relax": True}, "4"),
    ],
)
def test_a_pin_moves_only_if_the_goal_and_the_objection_both_allow(
    plan_for, may_move_pins, freedom, expected
):
    plan = plan_for("a==4", Dislikes("a", "==4", may_move_pins=may_move_pins), **freedom)
    assert versions(plan) == {"a": expected}
    assert (plan.relaxation is None) == (expected == "4")


def test_a_conflict_that_owes_nothing_to_evidence_is_raised(plan_for):
    with pytest.raises(ConflictError):
        plan_for("a==9", Dislikes("a", "*"))


def test_evidence_that_is_never_content_ends_after_a_fixed_number_of_rounds(plan_for, index):
    index.releases("c", " ".join(map(str, range(1, MAX_ROUNDS + 10))))
    assert versions(plan_for("c", Dislikes("c", "*"))) == {"c": "9"}


def calls_during(work):
    """The file and the function of each call in commands/ and planner/, with its caller's file."""
    calls = []

    def place(frame):
        return Path(frame.f_code.co_filename).as_posix().rpartition("/resolve_env/")[2]

    def note(frame, event, argument):
        is_ours = "/resolve_env/" in Path(frame.f_code.co_filename).as_posix()
        if event == "call" and is_ours and place(frame).startswith(("commands/", "planner/")):
            calls.append((place(frame), frame.f_code.co_name, place(frame.f_back)))

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


def test_a_lock_passes_through_the_files_that_the_architecture_page_names(index):
    index.add("hub 1", files={"hub.py": "old = 1"})
    index.add("hub 2", files={"hub.py": ""})
    index.add("app 1", "hub", files={"app.py": "from hub import old"})
    lock("app", "--dry-run")  # So that importing the modules is no part of what is seen.
    calls = calls_during(lambda: lock("app"))
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    files = list(dict.fromkeys(file for file, _, _ in calls))
    assert len([file for file in files if "/evidence/" not in file]) <= 10
    assert all(f"`{file}`" in page for file in files)
    callers_of_commands = {caller for file, _, caller in calls if file.startswith("commands/")}
    assert not any(caller.startswith("planner/") for caller in callers_of_commands)


@pytest.mark.usefixtures("without_uv")
@pytest.mark.parametrize("command", ["lock", "why a", "check --fix r.txt", "audit venv --fix"])
def test_every_command_that_solves_goes_through_the_loop(index, command, monkeypatch):
    index.releases("a", "1 2")
    write_rule("no-two", 'packages = { a = "==2" }')
    write("resolve-env.toml", 'rules = "rules"')
    write("r.txt", "a==2")
    Venv().put("a 2")
    lock("a")
    monkeypatch.setattr(sys, "stdin", io.StringIO("n"))
    calls = calls_during(lambda: run(*command.split()))
    assert ("planner/plan.py", "find_plan") in [(file, name) for file, name, _ in calls]
