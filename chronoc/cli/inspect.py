"""The `inspect` command."""

from typing import Any

from chronoc.cli.log_options import Logs, reads_logs
from chronoc.cli.output import Format, Output, emit

EXAMPLE = "chronoc inspect alarms.csv\nchronoc inspect routers/ --pattern cisco --year 2024"


@reads_logs
def inspect(logs: Logs, format: Format = None, output: Output = None, **log_options: Any) -> None:
    """Show how a log is read: its columns, periods, sequences, types and bursts."""
    from chronoc.api import inspection

    emit(inspection.inspect(logs, **log_options), format, output)
