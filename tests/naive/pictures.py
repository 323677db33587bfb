"""The delays of a histogram, pair by pair."""


def delays(rows, start_type, end_type, key=None):
    return [
        b["time"] - a["time"]
        for a in rows
        for b in rows
        if a is not b
        and (a["event"], b["event"]) == (start_type, end_type)
        and a["sequence"] == b["sequence"]
        if key is None or (a[key] is not None and a[key] == b[key])
    ]
