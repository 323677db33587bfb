"""A stream's time, row by row."""


def verdicts(dates, lateness, max_leap):
    """Whether each row is on time, late or a leap, until the rows outvote the stream's time."""
    believed, said = [dates[0]], []
    for number, date in enumerate(dates):
        if date > max(believed) + max_leap and said[-1] == "leap":
            believed.append(min(date, dates[number - 1]))
        watermark = max(believed) - lateness
        votes = min(said.count("on time"), 100)
        if date > max(believed) + max_leap:
            said.append("leap")
        elif date >= watermark:
            said.append("on time")
            believed.append(date)
        elif date < watermark - max_leap and _all_lost(dates, said, votes, watermark - max_leap):
            return
        else:
            said.append("late")
        yield said[-1]


def _all_lost(dates, said, votes, limit):
    judged = [(date, verdict) for date, verdict in zip(dates, said, strict=False) if verdict != "leap"]
    return all(verdict == "late" and date < limit for date, verdict in judged[-votes:])
