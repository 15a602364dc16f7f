"""Two asyncio tasks that take turns, each with callers of its own."""

import asyncio

import cpu


async def step(work):
    await asyncio.sleep(0)
    work()


async def first_task(work, seconds):
    while cpu.used() < seconds:
        await step(work)


async def second_task(work, seconds):
    while cpu.used() < seconds:
        await step(work)


async def both(work, seconds):
    await asyncio.gather(first_task(work, seconds), second_task(work, seconds))


def run(work, seconds):
    asyncio.new_event_loop().run_until_complete(both(work, seconds))
