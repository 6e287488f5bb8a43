import asyncio


async def until(condition, patience=60):
    async with asyncio.timeout(patience):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result
