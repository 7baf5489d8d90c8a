"""From a culprit to a whole rule: every bound is found by running releases on both sides of it."""

import re
from collections.abc import Sequence
from datetime import date

from packaging.version import Version

from resolve_env.authoring.lab import Lab
from resolve_env.diagnosis.frames import frames_in
from resolve_env.diagnosis.history import short
from resolve_env.link.boundary import nearest_lasting
from resolve_env.model.bounds import Bounds
from resolve_env.model.rule import Conditions, Probe, Rule
from resolve_env.planner.runs.trials import Tried, Versions
from resolve_env.planner.runs.walk import Culprit, needers_of

# The error's class, and the ending that differs between machines and between Pythons.
_NOT_OF_A_SYMPTOM = re.compile(r"^[\w.]+: | \(\S+\.(?:py|so)\).*|\. Did you mean.*")


class Edges:
    """Finds the releases for which one failure holds.

    The *caller* is the package whose code minds, and the *culprit* the one whose release changed.
    """

    def __init__(self, lab: Lab, culprit: Culprit) -> None:
        self._lab = lab
        self._failure = culprit.failing
        before, after = culprit.passing.versions, culprit.failing.versions
        # Users choose pydantic, and not the pydantic-core that it pins.
        needers = culprit.failing.plan.resolution.solution[culprit.name].needed_by
        pinning = (name for name, demand in needers if demand.pinned and name in before)
        self._culprit = next((name for name in pinning if before[name] < after[name]), culprit.name)
        self._last_sound, self._first_broken = before[self._culprit], after[self._culprit]
        steady = (name for name in self._failure.outcome.callers if before.get(name) == after[name])
        users = needers_of(self._culprit, culprit.failing.plan.resolution.solution)
        self._caller = next((name for name in steady if name in users), lab.package)
        self._errors = dict.fromkeys([self._failure.outcome.error])
        self._pins = {self._caller: after[self._caller], self._culprit: self._first_broken}

    def rule(self) -> Rule:
        """Return the rule. Its words are a first draft, for a person to read and to mend."""
        caller, culprit, outcome = self._caller, self._culprit, self._failure.outcome
        caller_range, mended_in = self._caller_range()
        ranges = {caller: caller_range}
        ways = [f"use {caller} {short(mended_in)} or newer"] if mended_in else []
        if absent := self._absent():
            ways.append(f"add {absent[0]}")
            what, rule_id = f"without {absent[0]}", f"{caller}-needs-{absent[0]}"
        else:
            ranges[culprit] = self._culprit_range()
            ways.append(f"hold {culprit} below {short(self._first_broken)}")
            what = f"with {ranges[culprit].of(culprit)}"
            rule_id = f"{caller}-{culprit}-{short(self._first_broken)}"
        trees = self._lab.history.trees({caller: self._pins[caller]})
        listed = {path for tree in trees for path in tree.files()}
        frames = [each for each in frames_in(outcome.output) if each.installed_path in listed]
        own = [frame.installed_path for frame in frames[-1:]]
        importing = [frame.module for frame in frames if frame.function == "<module>"][:1]
        movable = (culprit, caller) if mended_in else (culprit,)
        remedy = ", or ".join(ways)
        return Rule(
            id=rule_id,
            summary=f"{caller} fails {'at import ' if importing else ''}{what}",
            remedy=f"{remedy[0].upper()}{remedy[1:]}.",
            when=(Conditions(ranges, absent),),
            cause=f"It passes with {culprit} {self._last_sound}, and not {self._first_broken}.",
            sources=("#".join((f"pkg:pypi/{caller}@{self._pins[caller]}", *own)),),
            symptoms=tuple(_NOT_OF_A_SYMPTOM.sub("", error) or error for error in self._errors),
            context=tuple(own),
            move=() if absent else movable,
            breaks_import=tuple(importing),
            probe=self._probe(absent),
        )

    def _absent(self) -> tuple[str, ...]:
        """Return the package that the culprit no longer brings, if adding it is all it takes."""
        for adding in self._lab.repairs.plain_ones(self._failure.outcome, self._failure.plan):
            with self._lab.avoiding([adding]):
                tried = self._attempt({})
            if tried and tried.outcome.passed:
                return adding.when[0].absent
        return ()

    def _caller_range(self) -> tuple[Bounds, Version | None]:
        """Return the caller's releases that fail alike, and the first later one, if that works."""
        releases, known = self._lab.releases(self._caller), self._pins[self._caller]
        older = [each for each in reversed(releases) if each < known]
        newer = [each for each in releases if each > known]
        below, above = (nearest_lasting(side, self._is_outside) for side in (older, newer))
        first = min(each for each in (known, *older) if below is None or each > below)
        tried = self._attempt({self._caller: above}) if above else None
        # No solution means that this release's own metadata keeps the culprit away.
        is_mended = tried is None or tried.outcome.passed
        return _between(first, above), above if is_mended else None

    def _culprit_range(self) -> Bounds:
        """Return the culprit's releases from the first broken one on, unless a later one works."""
        later = [each for each in self._lab.releases(self._culprit) if each > self._first_broken]

        def works(version: Version) -> bool:
            tried = self._attempt({self._culprit: version})
            return bool(tried and tried.outcome.passed)

        return _between(self._first_broken, nearest_lasting(later, works))

    def _is_outside(self, version: Version) -> bool:
        """Whether a release of the caller is not shown to be broken by the culprit's."""
        tried = self._attempt({self._caller: version})
        if tried is None or tried.outcome.passed:
            return True
        if tried.outcome.kind != self._failure.outcome.kind:
            # It may meet the same change at another place.
            sound = self._attempt({self._caller: version, self._culprit: self._last_sound})
            if not (sound and sound.outcome.passed):
                return True
            self._errors[tried.outcome.error] = None
        return False

    def _attempt(self, changes: Versions) -> Tried | None:
        pins = {**self._pins, **changes}
        return self._lab.attempt(pins, self._day_of(pins))

    def _day_of(self, pins: Versions) -> date | None:
        days = (self._lab.history.day(name, version) for name, version in pins.items())
        return max(filter(None, days), default=None)

    def _probe(self, absent: Sequence[str]) -> Probe:
        """Return the experiment. It also pins what other rules hold back, since it knows none."""
        lab = self._lab
        # An older line of releases may have had its last one after the new line began.
        days = map(self._day_of, (self._pins, {self._culprit: self._last_sound}))
        day = max(filter(None, days), default=None)
        plan = lab.solve(self._pins, day) or self._failure.plan
        unruled = lab.solve(self._pins, day, with_rules=False) or plan
        held = {name for name, pin in plan.versions.items() if unruled.versions.get(name) != pin}
        extras = {demand.name: sorted(demand.extras) for demand in lab.problem.demands}
        fails = {name: plan.versions[name] for name in (*extras, *self._pins, *sorted(held))}
        passes = fails | {self._culprit: self._last_sound}
        if absent:
            releases = lab.releases(absent[0])[::-1]
            passes = fails | {
                absent[0]: lab.history.newest_on(day, absent[0], releases) or releases[0]
            }

        def written(pins: Versions) -> tuple[str, ...]:
            brackets = {name: f"[{','.join(some)}]" for name, some in extras.items() if some}
            return tuple(f"{name}{brackets.get(name, '')}=={pin}" for name, pin in pins.items())

        workload = lab.workload
        return Probe(
            written(fails), written(passes), workload.code, "", workload.python, str(day or "")
        )


def _between(first: Version, end: Version | None) -> Bounds:
    return Bounds.parse(f">={short(first)},<{short(end)}" if end else f">={short(first)}")
