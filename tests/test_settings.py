"""What is written by hand beside the table of settings must agree with it."""

from pathlib import Path

import typer

from scheduler.api.crawler import _NOT_OPTIONS, Options
from scheduler.cli.main import app
from scheduler.setting_table import SETTINGS
from scheduler.settings import Settings, make_settings

REFERENCE = Path(__file__).parents[1] / "docs" / "reference.md"


def row(name):
    setting = SETTINGS[name]
    no_flag = "" if setting.commands else "It has no flag"
    meaning = ". ".join(filter(None, [setting.meaning, setting.fine_print, no_flag]))
    return f"| `{name}`{' †' * (not setting.remembered)} | {setting.shown_default} | {meaning} |"


def test_the_reference_has_each_settings_row():
    lines = REFERENCE.read_text().splitlines()
    missing = [row(name) for name in SETTINGS if row(name) not in lines]
    assert not missing, "put these in docs/reference.md:\n" + "\n".join(missing)


def test_crawler_takes_every_setting():
    assert Options.__annotations__.keys() | _NOT_OPTIONS == SETTINGS.keys()
    assert Settings.model_fields.keys() == SETTINGS.keys()


def test_each_command_named_has_the_flag():
    commands = typer.main.get_command(app).commands
    for name, setting in SETTINGS.items():
        for command in setting.commands.split():
            assert name in [parameter.name for parameter in commands[command].params]


def test_a_default_that_is_shown_as_a_value_is_the_real_one():
    shown = {name: setting.shown_default for name, setting in SETTINGS.items()}
    values = {name: text[1:-1] for name, text in shown.items() if text[0] == text[-1] == "`"}
    assert len(values) > 10
    assert make_settings(values).model_dump() == Settings().model_dump()


def test_no_secret_is_remembered():
    assert not [name for name, setting in SETTINGS.items() if setting.secret and setting.remembered]
