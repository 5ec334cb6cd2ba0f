"""What a search has found: its winner, its trials, and which settings mattered."""

import functools
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from paddock.config.search import BEST_FILE, Trial
from paddock.config.sweeps import label_of, trial_name
from paddock.files import atomic_write
from paddock.planning.search import ranked
from paddock.report.sweep import Comparison
from paddock.report.sweep_headline import score_of
from paddock.report.sweep_tables import present_sweep
from paddock.report.tables import shown
from paddock.studies.presentation import Cell, Failures, Presentation, Table

_FEWEST_FOR_IMPORTANCES = 8


class SearchResult:
    def __init__(self, name: str, comparison: Comparison) -> None:
        """`comparison` is of the winner's runs, of which there may be none yet."""
        assert comparison.sweep.search
        self._name, self.comparison, self.search = name, comparison, comparison.sweep.search
        self.trials = comparison.planned.trials
        ended = [each for each in self.trials if each.state != "unfinished"]
        self._ranked = ranked(ended, bool(comparison.score.lower_is_better))
        self._is_validated = any(each.curve for each in ended)
        self.criterion = "validation score" if self._is_validated else score_of(comparison)
        self._causes = {
            each.number: cause
            for each in self.trials
            if each.state == "unfinished"
            and (cause := comparison.members[trial_name(name, each.number)].failure())
        }

    @functools.cached_property
    def importances(self) -> dict[str, float]:
        """The largest first. There are none for a single setting, or from very few trials."""
        if len(self.search.space) < 2 or len(self._ranked) < _FEWEST_FOR_IMPORTANCES:
            return {}
        from paddock.planning import sampling  # Optuna is slow to load.

        space = sampling.space_of(self.search, self.comparison.planned.whole_keys)
        return sampling.importances(self.search, space, self._ranked)

    def numbers(self) -> dict[str, float]:
        states = Counter(each.state for each in self.trials)
        found: dict[str, float] = {"trials": len(self.trials)}
        found |= {f"trials_{state}": states[state] for state in ("complete", "pruned")}
        found["trials_failed"] = self._failed()
        if self._is_validated:
            found["search_samples"] = sum(each.samples for each in self.trials)
            found["share_of_samples_saved"] = round(self._share_saved(), 3)
        if self.comparison.runs:
            found["best_trial"] = self._ranked[0].number
        return found | {f"importance/{key}": round(e, 3) for key, e in self.importances.items()}

    def _failed(self) -> int:
        states = ("diverged", "invalid", "given up")
        return len(self._causes) + sum(each.state in states for each in self.trials)

    def _share_saved(self) -> float:
        pruned = (each for each in self.trials if each.state == "pruned")
        saved = sum(max(each.planned_samples - each.samples, 0) for each in pruned)
        return saved / (saved + sum(each.samples for each in self.trials))

    def write_best(self, folder: Path) -> list[str]:
        """An experiment's file that needs no other. It is that of the first fresh seed."""
        if not self.comparison.runs:
            return []
        from paddock.config.compose import to_yaml  # Hydra is slow to load.

        winner, settings = self._ranked[0], self.comparison.runs[0].member.settings
        lines = [f"Trial {winner.number} has won {self._name}. It has:"]
        lines += [f"  {key}: {json.dumps(value)}" for key, value in winner.values.items()]
        lines += ["To run it, copy this file into config/experiment/."]
        own = {"defaults": [{"site": "local"}, "_self_"], **settings}
        with atomic_write(folder / BEST_FILE) as file:
            text = to_yaml(own)
            file.write(("".join(f"# {line}\n" for line in lines) + text).encode())
        return [BEST_FILE]

    def present(self) -> Presentation:
        pictures = {
            "search_history.png": "The trials in order. A pruned one is shown at its last score.",
            "search_settings.png": "The scores by setting. Pruned trials are grey.",
        }
        failures = Failures(self._failed(), len(self.trials), "trials")
        if not self.comparison.runs:
            told = f"{len(self._ranked)} of {self.search.trials} trials have ended."
            if self._causes:
                numbers = ",".join(map(str, sorted({*self._causes, *self.search.give_up})))
                told += f" To go on without those that fail, set sweep.search.give_up=[{numbers}]."
            return Presentation(told, [self._trials()], pictures, failures=failures)
        of_winner = present_sweep(self.comparison)
        scores, *_, runs = of_winner.tables
        caption = f"The winner, retrained on fresh seeds and then tested. {scores.caption}"
        return Presentation(
            self._headline() or of_winner.headline,
            [replace(scores, caption=caption), self._winner(), self._trials(), runs],
            pictures | {"curves.png": "The winner's training, with a line for each fresh seed."},
            failures=failures,
            hints={"The winner": str(Path("results", self._name, BEST_FILE))},
        )

    def _headline(self) -> str | None:
        comparison = self.comparison
        [group] = comparison.groups.values()
        if group.failed or not (iqm := group.iqm(comparison.score)):
            return None
        seeds = f"{len(group.runs)} fresh seed{'s' * (len(group.runs) > 1)}"
        return (
            f"The best of {len(self.trials)} trials has a {score_of(comparison)} of "
            f"{shown(iqm, comparison.form(comparison.score))} on {seeds}."
        )

    def _winner(self) -> Table:
        winner, columns = self._ranked[0], {"Setting": "", "Value": ""}
        rows: list[list[Cell]] = [[key, label_of(each)] for key, each in winner.values.items()]
        caption = f"Trial {winner.number}, which had the best {self.criterion}."
        if self.importances:
            columns["Importance"] = ".0%"
            rows = [[key, label_of(winner.values[key]), e] for key, e in self.importances.items()]
            caption += " Importance is a rough share: how much the best trials agree on a setting."
        return Table("winner", caption, columns, rows)

    def _trials(self) -> Table:
        def row(trial: Trial) -> list[Cell]:
            cause = self._causes.get(trial.number) or trial.note
            state = "failed" if trial.number in self._causes else trial.state
            samples = [trial.samples or None] * self._is_validated
            values = map(label_of, trial.values.values())
            return [trial.number, *values, trial.score, *samples, f"{state}: {cause}".rstrip(": ")]

        columns = {"Trial": "d", **dict.fromkeys(self.search.space, ""), "Score": ",.4g"}
        columns |= {"Samples": ",d"} if self._is_validated else {}
        caption = f"Every trial, with its last {self.criterion}."
        if saved := self._is_validated and self._share_saved():
            caption += f" Pruning has saved {saved:.0%} of the samples."
        return Table("trials", caption, columns | {"State": ""}, list(map(row, self.trials)))
