"""`recrawl model`."""

import math
from typing import Annotated, Any, cast

import typer

from scheduler.cli.options import Given, Json, flag, with_settings
from scheduler.cli.output import print_json
from scheduler.config import plain_name

commands = typer.Typer()


@commands.command()
@with_settings()
def model(
    *,
    ratio: Annotated[float, flag("R", "Changes for each visit: change rate ÷ visit rate.")],
    given: Given,
    spread: Annotated[
        float, flag("NUMBER", "Standard deviation ÷ mean of gamma rates. Default: 0, equal rates.")
    ] = 0.0,
    policy: Annotated[str, flag("NAME", "uniform (the default) or proportional.")] = "uniform",
    json: Json = False,
) -> None:
    """Show the freshness and age that the closed forms give."""
    from scheduler.api.theory import expected_age, expected_freshness

    case = cast(
        Any,
        {
            "order": plain_name(given["order"] or "fixed"),
            "spread": spread,
            "policy": plain_name(policy),
        },
    )
    freshness, age = expected_freshness(ratio, **case), expected_age(ratio, **case)
    if json:
        print_json({"ratio": ratio, **case, "freshness": freshness, "age_cycles": age})
        return
    rates = f"gamma rates of spread {spread:g}, {case['policy']}" if spread else "equal rates"
    print(f"r = {ratio:g}, {case['order']} order, {rates}")
    print(f"Freshness  {freshness:.10g}")
    print(f"Age        {f'{age:.10g} cycles' if math.isfinite(age) else 'infinite'}")
