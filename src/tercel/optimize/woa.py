"""The Whale Optimization Algorithm (Mirjalili and Lewis 2016)."""

import numpy as np
from numpy.random import Generator

from tercel.optimize.plan import Batch, Plan, Proposals


def whales(plan: Plan, rng: Generator) -> Proposals:
    points = plan.box.sample(rng, plan.population)
    losses = yield Batch(0, points)
    best, least = points[0], np.inf
    for t in plan.steps:
        if losses.min() < least:
            best, least = points[losses.argmin()], losses.min()
        coin, r, r2, r3, pick = rng.random((5, len(points), 1))
        reach = 2 * (1 - (t - 1) / plan.iterations) * (2 * r - 1)
        prey = np.where(np.abs(reach) < 1, best, points[(pick[:, 0] * len(points)).astype(int)])
        encircling = prey - reach * np.abs(2 * r2 * prey - points)
        turn = 2 * r3 - 1
        spiralling = best + np.abs(best - points) * (np.exp(turn) * np.cos(2 * np.pi * turn))
        points = plan.box.clip(np.where(coin < 0.5, encircling, spiralling))
        losses = yield Batch(t, points, least)
