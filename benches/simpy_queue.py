"""The M/M/100 queue at 90% load in SimPy, to compare with `cargo bench --bench simulate queue`."""

import random
import time
from collections.abc import Generator

import simpy

JOBS = 200_000
Process = Generator[simpy.Event, None, None]


def job(env: simpy.Environment, servers: simpy.Resource, draws: random.Random, waits: list[float]) -> Process:
    arrived = env.now
    with servers.request() as turn:
        yield turn
        waits.append(env.now - arrived)
        yield env.timeout(draws.expovariate(1))


def source(env: simpy.Environment, waits: list[float]) -> Process:
    servers, draws = simpy.Resource(env, capacity=100), random.Random(1)
    for _ in range(JOBS):
        yield env.timeout(draws.expovariate(90))
        env.process(job(env, servers, draws, waits))


def main() -> None:
    env, started = simpy.Environment(), time.process_time()
    waits: list[float] = []
    env.process(source(env, waits))
    env.run()
    rate = JOBS / (time.process_time() - started)
    print(f"{rate:,.0f} jobs/s; the mean wait is {sum(waits) / JOBS:.4f} service times")


if __name__ == "__main__":
    main()
