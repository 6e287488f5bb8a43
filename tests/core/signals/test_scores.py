import numpy as np
import pytest

from scheduler.core.signals.scores import Score


def scored(cases):
    score = Score()
    for hit in cases:
        score.add(hit, 1 - hit)
    return score


def test_a_new_source_is_trusted_for_nothing_but_gets_a_hearing():
    assert (Score().earned, Score().hoped) == (0, 1)
    assert 0.5 < scored([1] * 3).earned < 0.7
    assert scored([0] * 50).hoped < 0.05


def test_a_prediction_takes_a_long_clean_record_at_its_word_but_not_a_broken_one():
    assert Score().likely == 0
    assert scored([1] * 200).likely > 0.9998 > 0.991 > scored([1] * 200).earned
    assert scored([1, 0] * 100).likely == pytest.approx(0.5, abs=0.01)
    assert scored([1] * 200 + [0] * 5).likely < 0.1


def test_a_long_good_record_is_lost_after_a_few_lies_and_can_be_won_back():
    score = scored([1] * 5000 + [0] * 3)
    assert score.usual > 0.99
    assert score.earned == 0
    for _ in range(10):
        score.add(1, 0)
    assert score.earned > 0.99


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_steady_source_seldom_sounds_the_alarm(share):
    score, alarms = Score(), 0
    for hit in (np.random.default_rng(0).random(5000) < share).tolist():
        score.add(hit, 1 - hit)
        alarms += score.earned < score.usual
    assert alarms < 50
    assert score.usual == pytest.approx(share, abs=0.02)


def test_time_fades_a_record_but_never_erases_it():
    score = scored([1] * 1000)
    score.fade(1e6)
    assert score.hits == pytest.approx(10)
