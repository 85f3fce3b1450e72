"""A fixed store of past samples for rehearsal, shared out among the units.

Every unit is due a like share. So a million samples from one place only overwrite each other.
"""

import numpy as np

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.blocks import lane_zeros

N_SLOTS = 2048  # The store holds this many samples.
TURNOVER = 0.75  # A unit gives up slots until it has only this share of what the newcomer's has.


class Store(State):
    rows: Blocks  # (slots, row blocks)
    time: np.ndarray  # when each came
    priority: Floats  # its squared error when last rehearsed, in usual ones
    owner: np.ndarray  # the unit that was nearest to it
    share: np.ndarray  # (units,): how many slots each owns
    count: int
    seed: int

    def __init__(self, n_blocks: int, n_units: int) -> None:
        super().__init__(
            rows=lane_zeros(N_SLOTS, n_blocks),
            time=np.zeros(N_SLOTS, np.int64),
            priority=np.zeros(N_SLOTS),
            owner=np.zeros(N_SLOTS, np.int32),
            share=np.zeros(n_units, np.int64),
            count=0,
            seed=1,
        )

    @inline
    def begin(self) -> None:
        self.count = 0
        for unit in range(len(self.share)):
            self.share[unit] = 0

    @inline
    def draw(self) -> int:
        """A random slot in use, by Lehmer's generator."""
        self.seed = self.seed * 48_271 % (2**31 - 1)
        return self.seed * self.count >> 31

    @inline
    def draw_by_priority(self) -> int:
        """Of two random slots, the one that was remembered worse."""
        one, other = self.draw(), self.draw()
        return other if self.priority[other] > self.priority[one] else one

    @inline
    def offer(self, row: Blocks, unit: int, time: int) -> None:
        """Store a sample in a free slot, or in a random one whose owner can spare it."""
        slot = self.count
        if slot == len(self.rows):
            slot = self.draw()
            loser = self.owner[slot]
            spare = self.share[loser] - (loser != unit)
            if spare < TURNOVER * self.share[unit]:
                return
            self.share[loser] -= 1
        self.count = max(self.count, slot + 1)
        self.share[unit] += 1
        self.owner[slot], self.time[slot], self.priority[slot] = unit, time, 1.0
        for b in range(len(row)):
            self.rows[slot, b] = row[b]

    @routine
    def hand_over(self, giver: int, heir: int) -> None:
        owner, old, new = self.owner, np.int32(giver), np.int32(heir)
        for slot in range(len(owner)):
            owner[slot] = new if owner[slot] == old else owner[slot]
        self.share[heir] += self.share[giver]
        self.share[giver] = 0
