import asyncio

from kuntur.access.throttle import Throttle


def test_places_are_limited_and_go_to_the_user_who_has_fewest():
    async def scenario():
        throttle, running = Throttle(), []
        throttle.set_limit(3)

        async def transfer(name):
            async with throttle.place(name[0]):
                running.append(name)
                try:
                    await asyncio.Event().wait()
                finally:
                    running.remove(name)

        async def after_ending(*names):
            for name in names:
                tasks[name].cancel()
            for _ in range(5):
                await asyncio.sleep(0)
            return " ".join(running)

        tasks = {name: asyncio.create_task(transfer(name)) for name in ["a1", "a2", "a3", "a4", "a5", "b1", "b2"]}
        assert await after_ending() == "a1 a2 a3 b1"
        assert await after_ending("a1") == "a2 a3 b1"
        assert await after_ending("a2", "a4") in ("a3 b1 a5", "a3 b1 b2")
        assert await after_ending("a3", "b1") in ("a5 b2", "b2 a5")

    asyncio.run(scenario())
