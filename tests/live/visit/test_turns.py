import asyncio
from contextlib import nullcontext
from functools import partial

from scheduler.live.visit.turns import QuestionTurns


async def test_a_page_does_not_wait_for_ever_behind_another_pages_test():
    in_turn = partial(QuestionTurns().in_turn, ("q",), waiting=nullcontext)
    async with asyncio.timeout(10), in_turn(1), in_turn(0.01):
        pass
    async with asyncio.timeout(10), in_turn(100):  # and the turn is free again
        pass
