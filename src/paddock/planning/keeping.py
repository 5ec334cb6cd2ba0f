"""Accept an experiment's stale steps as they are, so that nothing runs again."""

import contextlib
import math
from collections.abc import Callable

from paddock.errors import InputError
from paddock.planning.adopting import adopt_earlier_results
from paddock.planning.placing import place
from paddock.planning.preparing import Preparer
from paddock.planning.runs import Studies
from paddock.planning.targets import Choices, plan_target
from paddock.store.builds import Build
from paddock.store.dependencies import reasons_for
from paddock.store.locks import Busy, holder, lock
from paddock.store.plans import Plan
from paddock.store.revisions import Revisions
from paddock.store.steps import STORE

Kept = dict[str, list[str]]
"""For each step, the files that have changed since it ran."""


def keep(
    name: str,
    choices: Choices,
    studies: Studies,
    publish: Callable[[Build], None],
    *,
    may_go_back: bool = False,
) -> Kept:
    """For the run with these `choices`, and the one that its file describes.

    With `may_go_back`, it takes the published steps if those that replace them have only begun.
    """
    adopt_earlier_results()
    plan = plan_target(name, choices, studies, keeps=True)
    kept = _accept(name, plan, choices.overrides, published_first=False)
    if goes_back := may_go_back and not kept:
        kept = _accept(name, plan, choices.overrides, published_first=True)
    if choices.overrides:
        with contextlib.suppress(InputError):  # The file may be incomplete without the overrides.
            alone = plan_target(name, choices._replace(overrides=""), studies, keeps=True)
            kept |= _accept(name, alone, "", published_first=False)

    target = place(name, plan, choices.overrides, Revisions(), published_first=goes_back)
    preparer = Preparer(lambda _: None, choices.overrides)
    for each in target.with_members():
        is_finished = all(step.is_finished() for one in each.with_members() for step in one.steps)
        if is_finished and not preparer.is_current(each):
            with contextlib.suppress(Busy):  # The command that is running will publish it.
                own = each.build.name, _plan_of(each.build.name, name, plan)
                publish(preparer.prepare(*own, published_first=goes_back).build)
    return kept


def _plan_of(wanted: str, name: str, plan: Plan) -> Plan:
    todo = [(name, plan)]
    while (each := todo.pop())[0] != wanted:
        todo += each[1].members.items()
    return each[1]


def _accept(name: str, plan: Plan, overrides: str, *, published_first: bool) -> Kept:
    revisions = Revisions(keeps=True)
    with lock(STORE, math.inf):
        target = place(name, plan, overrides, revisions, published_first=published_first)
        own = {step.folder for each in target.with_members() for step in each.steps}
        stale = {folder: names for folder, names in revisions.stale.items() if folder in own}
        for folder in stale:
            if runner := holder(folder):
                raise Busy(f"{runner} is at work in {folder}. Wait, or `paddock stop {name}`.")
        for folder, names in stale.items():
            revisions.present.keep(folder, names)
    return {folder.name: reasons_for(names) for folder, names in stale.items()}
