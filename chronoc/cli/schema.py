import json

from chronoc.cli.output import Output, sink

EXAMPLE = "chronoc schema -o spec.schema.json"


def schema(output: Output = None) -> None:
    """Print the JSON Schema of specs, for an editor to complete and validate them."""
    from chronoc.api import conversion

    with sink(output) as file:
        file.write(json.dumps(conversion.schema(), indent=2).encode() + b"\n")
