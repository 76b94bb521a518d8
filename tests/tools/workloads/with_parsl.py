import os
import time

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.jobs.states import JobState
from parsl.providers import CondorProvider


@parsl.python_app
def square(number):
    return number**2


provider = CondorProvider(cores_per_slot=1, mem_per_slot=1, environment={"PATH": os.environ["PATH"]})
executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)
with parsl.load(parsl.Config([executor], strategy="none", strategy_period=0.5, usage_tracking=0)):
    print(sum(future.result() for future in [square(number) for number in range(20)]))
    sleeper = provider.submit("sleep 600", 1)
    while provider.status([sleeper])[0].state != JobState.RUNNING:
        time.sleep(0.2)
    print(provider.cancel([sleeper]), provider.status([sleeper])[0].state.name)
    print(*provider.resources)
