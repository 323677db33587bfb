import random
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest

from chronoc import LimitError, LogError, OptionError, read_log


def log_of(cells, **options):
    return read_log(pl.DataFrame({"time": cells, "event": "A"}), **options)


def dates(cells, **options):
    log = log_of(cells, **options)
    return log.clock.plain_date_list(log.dates)


def exact(cells):
    log = log_of(cells)
    return [int(tick) * log.clock.tick for tick in log.dates]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-21T14:05:00", "2024-03-21 14:05", " 2024-03-21 14:05:00,000 ", "2024/03/21 14:05:00.000"),
        *("20240321T140500", "20240321140500", "21/03/2024 14:05", "3/21/2024 2:05:00 PM", "3/21/24 2:05pm"),
        *("21.03.2024 14:05:00", "21-Mar-2024 14:05:00", "21 March 2024 14:05", "Mar 21, 2024, 2:05 PM"),
        *("Thu Mar 21 14:05:00 2024", "2024年3月21日 14:05", "2024-W12-4T14:05", "2024-081T14:05:00"),
    ],
)
def test_spellings_of_a_local_time(text):
    assert dates([text]) == ["2024-03-21T14:05:00"]


def test_spellings_of_an_instant_may_be_mixed():
    spellings = [
        *("2024-03-21T14:05:00Z", "2024-03-21T15:05:00.000+01:00", "2024-03-21 19:35:00 +0530"),
        *("2024-03-21 09:05:00-05", "2024-03-21 14:05:00 UTC", "Thu, 21 Mar 2024 14:05:00 GMT"),
        *(
            "21/Mar/2024:07:05:00 -0700",
            "Thu Mar 21 07:05:00 PDT 2024",
            "2024-03-21T15:05+01:00[Europe/Paris]",
        ),
    ]
    assert set(dates(spellings)) == {"2024-03-21T14:05:00+00:00"}


def test_nanoseconds_are_kept_beside_coarser_dates():
    log = log_of(["1970-01-01", "1970-01-01 00:00:01.5", "1970-01-01 00:00:02.000000001"])
    assert log.dates.tolist() == [0, 1_500_000_000, 2_000_000_001]


def test_stored_dates():
    assert dates([date(2024, 3, 21)]) == ["2024-03-21T00:00:00"]
    assert dates([datetime(2024, 7, 1)], timezone="Europe/Paris") == ["2024-07-01T00:00:00+02:00"]
    assert exact([timedelta(seconds=1.5)]) == [Fraction(3, 2)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([0.1, 0.3], ["0.1", "0.3"]),
        (["1700000000123456789", "1700000000123456790"], ["1700000000123456789", "1700000000123456790"]),
        (["1e3", "-2.5E-2", " 010 "], ["1000", "-0.025", "10"]),
        (["1,5", "1.200,25"], ["1.5", "1200.25"]),
        (["1,200.25", "12,000"], ["1200.25", "12000"]),
        ([Decimal("1.50"), Decimal("2.25")], ["1.5", "2.25"]),
        (pl.Series([0.1], dtype=pl.Float32), ["0.1"]),
    ],
)
def test_numbers_are_exact(cells, values):
    assert exact(cells) == list(map(Fraction, values))


def test_floats_count_as_their_shortest_decimals():
    rng = random.Random(1)
    for _ in range(40):
        floats = [round(rng.uniform(-1000, 1000), rng.randint(0, 12)) for _ in range(rng.randint(1, 5))]
        assert exact(floats) == [Fraction(repr(value)) for value in floats]


def test_more_digits_than_fit_are_rounded_with_a_warning(notes):
    assert exact([0.1 + 0.2, 1e6]) == [Fraction(3, 10), 10**6]
    assert "rounded to 12 decimal places" in notes.text


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["01/02/2024", "03/04/2024"], {}, "day and month cannot be told apart.*time_format='%d/%m/%Y'"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], {}, 'row 2: cannot read the date "02/15/2024"'),
        (["2024-02-28", "2024-02-30"], {}, 'row 1: cannot read the date "2024-02-30"'),
        (["21/03/2024", "1/2/24"], {"time_format": "%d/%m/%Y"}, "row 1: .* does not fit time_format="),
        (["2024-03-21 10:00Z", "2024-03-21 10:00"], {}, "row 1: .* has no offset.*timezone="),
        (["2024-03-21 10:00 CST"], {}, "timezone="),
        (["2024-03-31 02:30"], {"timezone": "Europe/Paris"}, "clocks in Europe/Paris skipped it"),
        (["10:00:01"], {}, "It has no day"),
        ([[1]], {}, "holds List"),
        (["1,234", "2,500"], {}, "a decimal, or 1234 with a thousands separator"),
        ([1.0, float("nan")], {}, "row 1: cannot read"),
        ([1, None], {}, "row 1: the date is missing"),
        (["1", "9" * 30], {}, "row 1: cannot read"),
    ],
)
def test_doubtful_dates_are_errors(cells, options, message):
    with pytest.raises(LogError, match=message):
        log_of(cells, **options)


def test_the_order_of_day_and_month_is_given_or_found_and_recorded():
    assert dates(["01/02/2024"], time_format="%m/%d/%Y") == ["2024-01-02T00:00:00"]
    options = log_of(["01/02/2024", "13/02/2024"]).options
    assert dates(["03/04/2024", "2024-04-05"], **options) == ["2024-04-03T00:00:00", "2024-04-05T00:00:00"]


def test_format_codes_as_python_spells_them():
    assert dates(["21|03|2024 10:00:00.5"], time_format="%d|%m|%Y %H:%M:%S.%f") == ["2024-03-21T10:00:00.500"]
    assert dates(["10:00:01"], time_format="%H:%M:%S") == ["1970-01-01T10:00:01"]


def test_epochs_are_numbers_unless_asked():
    assert dates([1700000000], unit="s") == [1700000000]
    assert dates([1700000000.5], time_format="epoch") == ["2023-11-14T22:13:20.500+00:00"]
    assert dates([1700000000500], time_format="epoch", unit="ms") == ["2023-11-14T22:13:20.500+00:00"]
    with pytest.raises(OptionError, match='unit="ms"'):
        dates([1700000000500], time_format="epoch")


def test_delays_are_true_across_clock_changes(notes):
    spring = log_of(["2024-03-31 01:59", "2024-03-31 03:01"], timezone="Europe/Paris")
    assert spring.clock.delay_text(spring.dates[1] - spring.dates[0]) == "2min"
    autumn = dates(["2024-10-27 02:50", "2024-10-27 02:10", "2024-10-27 02:20"], timezone="Europe/Paris")
    assert [text[-6:] for text in autumn] == ["+02:00", "+01:00", "+01:00"]
    assert "ambiguous" not in notes.text
    dates(["2024-10-27 02:50"], timezone="Europe/Paris")
    assert "row 0: 2024-10-27 02:50:00 is ambiguous" in notes.text


def test_a_log_without_years_stays_in_order_across_new_year(saved):
    cells = ["Dec 31 23:59:58", "Jan  1 00:00:01", "Dec 31 23:59:59", "Feb 29 00:00:00"]
    assert [text[:4] for text in dates(cells, year=2023)] == ["2023", "2024", "2023", "2024"]
    assert [text[:4] for text in dates(cells)] == ["1999", "2000", "1999", "2000"]
    with pytest.raises(LogError, match="row 3: cannot read"):
        dates(cells, year=2024)
    rotated = [
        saved(f"{day} 10:00:00 a b: c\n", name) for day, name in (("Jan  2", "log"), ("Dec 30", "log.1"))
    ]
    assert read_log(rotated, year=2023).to_frame()["time"].dt.year().to_list() == [2024, 2023]


@pytest.mark.parametrize(
    "cells",
    [[-(2**62), 2**62], ["2024-01-01 00:00:00.000000001", "9999-12-31 00:00:00"]],
    ids=["span", "years"],
)
def test_dates_past_the_range_are_refused(cells):
    with pytest.raises(LimitError):
        log_of(cells)


@pytest.mark.parametrize(
    "text",
    [
        *("Mar 21, 2024 @ 14:05:00.250", "March 21st 2024, 14:05:00.250", "21 March 2024 at 2:05:00.25 PM"),
        *(
            "2024-03-21 14:05:00:250",
            "[21/Mar/2024:14:05:00.250]",
            "Thu Mar 21 2024 14:05:00.25 (Local Time)",
        ),
    ],
)
def test_dates_as_other_tools_export_them(text):
    assert dates([text]) == ["2024-03-21T14:05:00.250"]


def test_dates_with_points_are_day_first_unless_told_otherwise():
    assert (
        dates(["03.04.2024"]) == dates(["04.03.2024"], time_format="month-first") == ["2024-04-03T00:00:00"]
    )


@pytest.mark.parametrize("text", ["time\tevent\n5\tA\n1,200\tB\n", "time;event\n5;A\n1.200;B\n"])
def test_thousands_do_not_pass_for_decimals(saved, text):
    with pytest.raises(LogError, match=r"log\.csv:3: .*a decimal, or 1200 with"):
        read_log(saved(text))


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("2025-03-04 09:05:07:250", "%Y-%m-%d %H:%M:%S:%f"),
        ("2025-03-04 09:05:07,25", "%F %T,%f"),
        ("2025-03-04 09:05:07 250000", "%Y-%m-%d %H:%M:%S %f"),
        ("20250304090507250", "%Y%m%d%H%M%S%f"),
        ("09-05-07-250 4 Mar 2025", "%H-%M-%S-%f %d %b %Y"),
    ],
)
def test_the_code_for_a_fraction_reads_one_after_any_mark(text, codes):
    assert dates([text], time_format=codes) == ["2025-03-04T09:05:07.250"]


def test_milliseconds_that_are_not_padded_are_no_fraction():
    cells = ["20171223-22:15:29:606", "20171223-22:15:30:6"]
    with pytest.raises(LogError, match="Write %3f"):
        dates(cells, time_format="%Y%m%d-%H:%M:%S:%f")
    assert dates(cells, time_format="%Y%m%d-%H:%M:%S:%3f")[1] == "2017-12-23T22:15:30.006"


def test_a_month_and_a_time_are_no_date():
    with pytest.raises(LogError, match="Nov 08:15:40"):
        dates(["Nov 08:15:40"])


@pytest.mark.parametrize(
    ("cells", "years"),
    [
        (["Oct  8 14:20:00", "*Mar  1 00:00:19", "Oct  8 14:25:00"], [2024, 2024, 2024]),
        (["Oct  8 14:20:00", "*Jan  1 00:00:19", "Oct  8 14:25:00"], [2024, 2024, 2024]),
        (["*Dec 31 23:59:00", "*Jan  1 00:00:19", "*Jan  2 00:00:00"], [2024, 2025, 2025]),
        (["*Mar  1 00:00:19"], [2024]),
    ],
)
def test_a_clock_that_restarts_begins_no_new_year(cells, years):
    assert [int(text[:4]) for text in dates(cells, year=2024)] == years
