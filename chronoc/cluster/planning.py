"""One reading plan from what each piece of a log found by itself.

Pieces nearly always agree, and are then read once. If they do not, they are read again by the plan.
"""

from collections import defaultdict
from collections.abc import Sequence

from chronoc.cluster.pieces import Report, Summary
from chronoc.logs.numbers import thousands_in
from chronoc.logs.plan import FilePlan, ReadingPlan


def file_plans(reports: Sequence[Report]) -> list[dict[str, FilePlan]]:
    """The plans of each piece's files, or nothing if the pieces of every file gave it the same roles."""
    parts = defaultdict(list)
    for name, plan in (file for report in reports for file in report.files.items()):
        parts[name].append(plan)
    plans = {name: FilePlan.of_parts(own) for name, own in parts.items()}
    agree = all(
        part.roles == own[0].roles and (part.roles or part.columns == plans[name].columns)
        for name, own in parts.items()
        for part in own
    )
    return [] if agree else [{name: plans[name] for name in report.files} for report in reports]


def candidate_plans(reports: Sequence[Report]) -> list[ReadingPlan]:
    """The plan to read the dates by, or one for each order of day and month that some piece showed.

    There is none if every piece read its dates as the whole log would.
    """
    plans = [report.plan for report in reports]
    orders = list(dict.fromkeys(plan.day_order for plan in plans if plan.day_order))
    dated = [report for report in reports if report.plan.timed is not None]
    spelling = frozenset[str]().union(*(plan.date_spelling for plan in plans))
    thousands = thousands_in(spelling).items()
    mixed_kinds = len({report.plan.timed for report in dated}) > 1
    failed = not all(isinstance(report.outcome, Summary) for report in reports)
    misspelled = any(not thousands_in(plan.date_spelling).items() <= thousands for plan in plans)
    if not (len(orders) > 1 or (orders and failed) or mixed_kinds or misspelled):
        return []
    # The first rows tell the kind. Numbers such as 20240301 are date-times only if all of them are like it.
    timed = not dated[0].has_numeric_dates if mixed_kinds else None
    return [ReadingPlan(timed, order, spelling) for order in orders] or [ReadingPlan(timed, None, spelling)]
