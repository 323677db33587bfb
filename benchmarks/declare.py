"""Whether Declare4Py and `conform` meet the same number of triggers in each case of two public logs.

Declare4Py has many dependencies, so it runs in an environment of its own:

    python -m venv build/declare && build/declare/bin/pip install --no-deps declare4py
    build/declare/bin/pip install pm4py mlxtend boolean.py clingo ltlf2dfa logaut
    CHRONOC_DATA=FOLDER python -m benchmarks.declare build/declare/bin/python
"""

import json
import os
import subprocess
import sys
from pathlib import Path

RULES = {
    "sepsis/SEPSIS.xes.gz": [
        ("ER Sepsis Triage", "IV Antibiotics", 0, 1, "h"),
        ("ER Sepsis Triage", "IV Antibiotics", 0, 9_999, "d"),
    ],
    "loans/bpic2012.xes.gz": [
        ("O_SENT", "O_SENT_BACK", 0, 7, "d"),
        ("A_SUBMITTED", "A_CANCELLED", 30, 32, "d"),
    ],
}


def with_declare4py(name):
    """For each rule, the numbers met and violated in each case that has a trigger."""
    from Declare4Py.D4PyEventLog import D4PyEventLog
    from Declare4Py.ProcessMiningTasks.ConformanceChecking.MPDeclareAnalyzer import MPDeclareAnalyzer
    from Declare4Py.ProcessModels.DeclareModel import DeclareModel

    log = D4PyEventLog(case_name="case:concept:name")
    log.parse_xes_log(str(Path(os.environ["CHRONOC_DATA"], name)))
    cases = [trace.attributes["concept:name"] for trace in log.get_log()]
    for first, then, least, most, unit in RULES[name]:
        text = f"activity {first}\nactivity {then}\nResponse[{first}, {then}] | | |{least},{most},{unit}"
        model = DeclareModel().parse_from_string(text)
        results = MPDeclareAnalyzer(log=log, declare_model=model, consider_vacuity=True).run()
        met, violated = (
            results.get_metric(one, constr_id=0) for one in ("num_fulfillments", "num_violations")
        )
        yield {case: tally for case, *tally in zip(cases, met, violated, strict=True) if any(tally)}


def with_chronoc(name):
    import chronoc

    log = chronoc.read_log(Path(os.environ["CHRONOC_DATA"], name), attributes=[])
    for first, then, least, most, unit in RULES[name]:
        rule = chronoc.chronicle("rule", {"a": first, "b": then}, f"a -> b in [{least}{unit}, {most}{unit}]")
        outcomes = chronoc.conform(rule, log, per="a", closed=True).to_frame().select("sequence", "outcome")
        yield {
            case: [own.count(("met",)), own.count(("violated",))]
            for case, own in outcomes.rows_by_key("sequence").items()
        }


def compare(python):
    from benchmarks.timing import header, row

    header("Log", "Rule", "chronoc: met, violated", "Declare4Py: met, violated", "Cases that differ")
    for name, rules in RULES.items():
        peer = subprocess.run([python, "-I", __file__, "--peer", name], stdout=subprocess.PIPE, check=True)
        answers = zip(rules, with_chronoc(name), json.loads(peer.stdout.splitlines()[-1]), strict=True)
        for (first, then, least, most, unit), ours, theirs in answers:
            totals = (
                "; ".join(f"{sum(n):,}" for n in zip(*one.values(), strict=True)) for one in (ours, theirs)
            )
            differing = sum(ours.get(case) != theirs.get(case) for case in {*ours, *theirs})
            row(
                name.split("/")[0],
                f"`{first}` to `{then}` in [{least}{unit}, {most}{unit}]",
                *totals,
                differing,
            )


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        print(json.dumps(list(with_declare4py(sys.argv[2]))))
    else:
        compare(sys.argv[1])
