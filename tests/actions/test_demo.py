import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from scheduler.actions.demo import POLICIES, DemoDesign
from scheduler.lab import simulator
from scheduler.settings import Settings
from tests.command import COMMAND


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_the_demo_ignores_the_users_settings_and_leaves_only_its_report(
    recrawl, scratch, monkeypatch
):
    Path("recrawl.toml").write_text("not even TOML")
    monkeypatch.setenv("RECRAWL_ORDER", "none of them")
    results = json.loads(recrawl("demo", "--duration", "5s", "--json").stdout)["results"]
    assert [each["policy"] for each in results] == ["uniform", "proportional", "optimal"]
    for each in results:
        assert 0.2 < each["true"] < 1
        assert each["model"] == pytest.approx(each["true"], abs=0.25)
        assert 0 < each["requests"] <= 520
    assert "True freshness over time" in Path("recrawl-demo.html").read_text()
    assert sorted(path.name for path in Path().iterdir()) == ["recrawl-demo.html", "recrawl.toml"]
    assert not list(scratch.iterdir())


def test_ctrl_c_ends_the_demo_quietly_and_leaves_nothing(scratch):
    with subprocess.Popen(
        [*COMMAND, "demo"], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as demo:
        deadline = time.monotonic() + 100
        while not list(scratch.glob("*/*.db")) and time.monotonic() < deadline:
            time.sleep(0.1)
        os.killpg(demo.pid, signal.SIGINT)
        said = demo.communicate(timeout=30)[1]
    assert demo.returncode == 130
    assert "Traceback" not in said
    assert not [*scratch.iterdir(), *Path().iterdir()]


@pytest.mark.parametrize("seed", range(2))
def test_the_demos_world_is_large_enough_to_show_the_order(seed):
    design = DemoDesign(50, seed)
    uniform, proportional, optimal = (
        simulator.run(
            design.world(),
            Settings(policy=policy, budget=design.budget, host_delay=0, probe_share=0.1, seed=seed),
            (design.warmup, design.duration),
        )
        .arms[0]
        .truth.freshness
        for policy in POLICIES
    )
    assert proportional + 0.01 < uniform < optimal - 0.01
