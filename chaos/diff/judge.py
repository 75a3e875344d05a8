"""The verdict on a change. It answers only for what the change brought."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from chaos.checks.base import apply_coverage, count, say_gaps, unproven_because
from chaos.diff import masks
from chaos.diff.changes import named
from chaos.diff.debts import Debt, debts, matched
from chaos.diff.exposure import newly_exposed
from chaos.diff.extent import Extent, is_measured
from chaos.diff.pairs import newly_harmed
from chaos.diff.premises import held_to, out_of_sight
from chaos.diff.unknowns import new_gaps
from chaos.verdict import Result, Verdict
from twin.audit import audit, waived
from twin.audit.assumptions import alternatives
from twin.audit.chip_doubts import slice_alternatives
from twin.audit.consequences import in_agreement
from twin.audit.coverage import open_gaps
from twin.audit.crowds import busy_ports
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.rules import Tag, families_with
from twin.routing.routes import routes

_ALONE = "If that is meant, change twin.yml first, by itself."


def _noted(found: Finding, sentence: str) -> Finding:
    return replace(found, message=f"{found.message} {sentence}")


def _errors(findings: Iterable[Finding]) -> list[Finding]:
    return [found for found in findings if found.severity == "error"]


def _waives(fabric: Fabric, found: Finding) -> bool:
    return any(waiver.covers(found) for waiver in fabric.waivers)


def _brought(old: Fabric, new: Fabric, before: list[Debt], after: list[Debt]) -> list[Finding]:
    """The findings that are new, have spread or are worse. A waiver counts once both have it."""
    kept, added, _ = matched(before, after)
    extent, known = Extent(old, new), {(d.finding.rule, d.finding.device, d.text) for d in before}
    ends: dict[Finding, list[Debt]] = {}
    for debt in added:
        ends.setdefault(debt.finding, []).append(debt)
    found = [
        _noted(each, f"This has spread to {named(ports)}.")
        if (ports := [debt.end for debt in own if debt.end])
        and (each.rule, each.device, own[0].text) in known
        else each
        for each, own in ends.items()
    ]
    for was, now in (pair for pair in kept if pair[1].is_error):
        if growth := extent.growth(was, now):
            found.append(_noted(now.finding, growth))
        elif _waives(old, was.finding) and not _waives(new, now.finding):
            found.append(_noted(now.finding, "It is no longer waived."))
    return _under_waivers(old, new, found)


def _under_waivers(old: Fabric, new: Fabric, findings: Iterable[Finding]) -> list[Finding]:
    found = []
    for each in findings:
        if _waives(old, each):
            found += waived(new, [each])
        elif each.severity == "error" and _waives(new, each):
            found.append(_noted(each, f"The waiver that covers it is new too. {_ALONE}"))
        else:
            found.append(each)
    return found


def _with_other_chips(fabric: Fabric, *, failed: bool) -> dict[str, Fabric]:
    sliced = slice_alternatives(fabric, busy_ports(fabric), failed=failed, played=False)
    return dict([*alternatives(fabric, failed=failed), *sliced])


class Comparison:
    def __init__(self, old: Fabric, new: Fabric) -> None:
        self.old, self.new = old, new
        self._before, self._after = debts(old), debts(new)
        self._held = held_to(old, new)

    @cached_property
    def _old_layers(self) -> list[masks.Layer]:
        return masks.layers(self.old, self._before)

    @cached_property
    def _new_layers(self) -> list[masks.Layer]:
        return masks.layers(self.new, self._after)

    def _in_no_layer(self, new: Fabric, after: list[Debt], *, live: bool) -> list[Finding]:
        """The findings that the old fabric lacks, even behind its errors.

        If they are `live`, a port that carried no RoCE is no excuse: the change exposed them.
        """
        found, left = _brought(self.old, new, self._before, after), after
        ends = masks.carried_roce(self.old)
        for old, before in self._old_layers[1:] if found else ():
            known = [debt for debt in before if not live or debt.end in ends]
            extent, pairs = Extent(old, new), matched(known, left).kept
            excused = {now for was, now in pairs if not (now.is_error and extent.growth(was, now))}
            excused -= {now for _, now in matched(self._before, left).kept}
            left = [debt for debt in left if debt not in excused]
        return found if left is after else _brought(self.old, new, self._before, left)

    def _spread(self, new: Fabric, after: list[Debt]) -> list[Finding]:
        """Harm to more hosts or logins, which the audit's findings do not show."""
        rules = {debt.finding.rule for debt in after if debt.is_error}
        exposed = newly_exposed(self.old, new, self._before, after)
        found = [*newly_harmed(self.old, new, rules), *(_noted(*each) for each in exposed)]
        return _under_waivers(self.old, new, found)

    def _findings(self) -> list[Finding]:
        found = self._in_no_layer(self.new, self._after, live=True)
        if not _errors(found):
            found += self._spread(self.new, self._after)
            found += masks.last_watchdog(self.old, self.new)
        for mended, after in self._new_layers[1:] if not _errors(found) else ():
            note = "An older error hides this one for now."
            hidden = matched(self._after, after).added
            found += (
                _noted(f, note) for f in _errors(self._in_no_layer(mended, hidden, live=False))
            )
        return list(in_agreement(found))

    def _doubt(self, errors: Collection[Finding]) -> str:
        """An assumed value with which the verdict would be the other one."""
        families, failed = families_with(Tag.CHIP), bool(errors)
        own = {debt.finding.rule for debt in debts(self.new, families)}
        if any(error.rule not in own for error in errors):
            return ""
        olds = _with_other_chips(self.old, failed=failed)
        for text, new in _with_other_chips(self.new, failed=failed).items():
            old = olds.get(text, self.old)
            found = _brought(old, new, debts(old, families), debts(new, families))
            if bool(_errors(found)) != failed:
                return f"it would {'pass' if failed else 'fail'} if {text}"
        return ""

    def _audit(self) -> Result:
        found = self._findings()
        errors = _errors(found)
        summary = (
            f"the change brings {count(len(errors), 'error')} and "
            f"{count(len(found) - len(errors), 'warning')}"
        )
        result = Result("audit", Verdict.FAIL if errors else Verdict.PASS, summary, tuple(found))
        if doubt := self._doubt(errors):
            return unproven_because(result, doubt)
        return apply_coverage(result, open_gaps(self.new)) if errors else result

    def _changed_by_unknown_amount(self) -> list[str]:
        # The audit names one ring of links, and other routes may make another.
        rerouted = routes(self.old) != routes(self.new)
        changed = (
            now.finding
            for was, now in matched(self._before, self._after).kept
            if not is_measured(now.finding.rule)
            and (was.text != now.text or (rerouted and now.finding.rule == "buffer-cycle"))
        )
        return sorted({found.rule for found in _errors(waived(self.old, changed))})

    def _open_questions(self) -> Iterator[Result]:
        if self._held is not self.new:
            after = debts(self._held)
            found = _errors(self._in_no_layer(self._held, after, live=True))
            if found := found or _errors(self._spread(self._held, after)):
                failure = Result("intent", Verdict.FAIL, count(len(found), "new error"), (*found,))
                why = (
                    "the change passes only because the intent, the hardware, a cable's length or "
                    "the jump host changes with it"
                )
                yield unproven_because(failure, why)
        for why, subjects in masks.unjudged(self._old_layers, self._new_layers).items():
            summary = f"the change to {named(subjects)} cannot be judged while {why}"
            yield Result("hidden", Verdict.UNPROVEN, summary)
        for rule in self._changed_by_unknown_amount():
            summary = f"an old {rule} error has changed, and may be worse. Correct it first"
            yield Result("hidden", Verdict.UNPROVEN, summary)
        for summary in out_of_sight(self.old, self.new):
            yield Result("coverage", Verdict.UNPROVEN, summary)

    def results(self) -> list[Result]:
        found = [self._audit()]
        if found[0].verdict is not Verdict.FAIL:
            found += self._open_questions()
        if gaps := new_gaps(self.old, self.new):
            causes = tuple(dict.fromkeys(gap.cause for gap in gaps if gap.cause))
            summary = say_gaps(gaps)
            if set(self.new.accepted) - set(self.old.accepted):
                summary += f". An `accept` entry that is new does not count. {_ALONE[:-1]}"
            found.append(Result("config_coverage", Verdict.UNPROVEN, summary, causes))
        return found

    def fixed(self) -> list[Finding]:
        """The old findings that are gone at every port, and not merely hidden or asked less of."""
        staying = {was.finding for was, _ in matched(self._before, self._after).kept}
        if gone := [found for found in audit(self.old) if found not in staying]:
            views = [after for _, after in self._new_layers[1:]]
            views += [debts(self._held)] if self._held is not self.new else []
            staying = {was.finding for own in views for was, _ in matched(self._before, own).kept}
        return waived(self.old, (found for found in gone if found not in staying))

    def remaining(self) -> int:
        """How many of the old fabric's errors the new one still has."""
        kept = {now.finding for _, now in matched(self._before, self._after).kept}
        return len(_errors(waived(self.new, kept)))
