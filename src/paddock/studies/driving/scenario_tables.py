"""The tables of an evaluation with scenarios, and the words that label its scores."""

from collections.abc import Callable, Mapping

from paddock.driving.success import Rate, Records, by_ability, by_type
from paddock.studies.presentation import Cell, Results, Table

_RULES = {
    "leaderboard_2.0": "the leaderboard 2.0's",
    "leaderboard_2.1": "the leaderboard 2.1's",
    "bench2drive": "Bench2Drive's",
}


def is_in_carla(results: Results) -> bool:
    return (results.settings["evaluation"]["simulator"] or results.settings["simulator"]) == "carla"


def label_of(results: Results) -> str:
    """Whose scores these are, so that nobody takes them for official ones."""
    scoring, metrics = results.settings["evaluation"], results.metrics
    where = "by paddock on a CARLA server" if is_in_carla(results) else "in the embedded simulator"
    label = f"Scored {where}, by {_RULES[scoring['rules']]} rules."
    if scoring["rules"] == "bench2drive":
        label += " They fail a route that takes over 200 s."
    if scoring["car"]:
        label += f" The car is the {scoring['car']} one, whichever the policy learnt on."
    if skipped := metrics.get("scenarios_skipped"):
        label += f" Scenarios skipped, as the leaderboard would: {skipped}."
    if names := scoring["routes"]["exclude_scenarios"]:
        count = metrics.get("scenarios_excluded")
        in_all = f" ({count} in all)" if count else ""
        label += f" Scenario types excluded: {', '.join(names)}{in_all}."
    return label


def success_tables(records: Mapping[str, Records], label: str) -> list[Table]:
    """`records` are by driver, the policy first. Without scenarios there are none."""

    def table(name: str, subject: str, rates_of: Callable[[Records], dict[str, Rate]]) -> Table:
        rates = [rates_of(each) for each in records.values()]
        rows: list[list[Cell]] = [
            [key, rate.routes, *(each[key].percent if key in each else None for each in rates)]
            for key, rate in rates[0].items()
        ]
        caption = f"Success rate by {subject.lower()}, in percent. {label}"
        return Table(
            name, caption, {subject: "", "Routes": "d"} | dict.fromkeys(records, ".0f"), rows
        )

    tables = (
        table("abilities", "Ability", by_ability),
        table("scenario_types", "Scenario type", by_type),
    )
    return [each for each in tables if each.rows]
