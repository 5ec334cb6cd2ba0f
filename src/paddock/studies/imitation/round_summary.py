"""Sum up how each method stands after a round."""

from collections import Counter

from paddock.files import hash_json, write_json
from paddock.store.steps import Result, Step
from paddock.studies.imitation.kinds import round_file
from paddock.studies.imitation.rates import RECORDS_FORMAT, Rate, read_records


def sum_up_round(step: Step) -> Result:
    """Each method's role holds its buffer, its training and its suite."""
    methods = {}
    for method in step.settings["methods"]:
        buffer, training, suite = step.earlier(method)
        records = read_records(suite.folder)
        conditions = dict.fromkeys(each["condition"] for each in records)
        methods[method] = {
            **buffer.result().metrics,
            **training.result().metrics,
            **{each: Rate.of(records, condition=each)._asdict() for each in conditions},
            "outcomes": dict(Counter(each["outcome"] for each in records).most_common()),
        }
    summary = {"format": RECORDS_FORMAT, "round": step.settings["round"], "methods": methods}
    write_json(round_file(step), summary)
    return Result(hash_json(summary), files=[round_file(step).name])
