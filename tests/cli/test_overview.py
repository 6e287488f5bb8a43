from typer.testing import CliRunner

from scheduler.cli.main import app
from scheduler.cli.overview import without_options


def test_the_quick_list_of_commands_is_the_real_one():
    quick, real = (CliRunner().invoke(each, ["--help"]) for each in (without_options(app), app))
    assert quick.output == real.output
    assert "simulate" in quick.output
