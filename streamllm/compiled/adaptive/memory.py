"""A fixed store of past samples for rehearsal, shared out among the fine units.

A unit's claim grows with the samples that it has seen, but only so far. So slow motion counts for
the time that it took, and yet a million samples from one place only overwrite each other.
"""

import numpy as np

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.blocks import blocks_for
from streamllm.compiled.runtime.lanes import WIDTH
from streamllm.compiled.runtime.views import store

N_SLOTS = 2048
FULL_CLAIM = 300  # samples
KEEPSAKES = 1  # slots that a unit keeps beyond its share while its ground is not visited


class Memory(State):
    x: Floats  # (slots, inputs filled up to whole Lanes)
    y: Floats  # (slots, outputs)
    time: np.ndarray  # when each sample came
    need: Floats  # its squared error when last rehearsed, in usual ones
    owner: np.ndarray  # the unit that was nearest to it
    share: np.ndarray  # (units,): how many slots each owns
    claim: np.ndarray  # (units,): the samples that each has seen, up to FULL_CLAIM
    n_stored: int
    seed: int

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int) -> None:
        super().__init__(
            x=np.broadcast_to(0.0, (N_SLOTS, WIDTH * blocks_for(n_inputs))),
            y=np.broadcast_to(0.0, (N_SLOTS, n_outputs)),
            time=np.zeros(N_SLOTS, np.int64),
            need=np.zeros(N_SLOTS),
            owner=np.zeros(N_SLOTS, np.int32),
            share=np.zeros(max_units, np.int64),
            claim=np.zeros(max_units, np.int64),
            n_stored=0,
            seed=1,
        )

    @inline
    def begin(self) -> None:
        self.n_stored = 0
        for unit in range(len(self.share)):
            self.share[unit] = self.claim[unit] = 0

    @inline
    def draw(self) -> int:
        """A random slot in use, by Lehmer's generator."""
        self.seed = self.seed * 48_271 % (2**31 - 1)
        return self.seed * self.n_stored >> 31

    @inline
    def draw_needy(self) -> int:
        """Of two random slots, the one that was remembered worse."""
        one, other = self.draw(), self.draw()
        return other if self.need[other] > self.need[one] else one

    @inline
    def offer(self, x: Blocks, y: Floats, unit: int, last_visit: np.ndarray, changed: int) -> None:
        """Store a sample that `unit` has just had, in a free slot or perhaps in a random one.

        Ground that is still being visited can make up for a loss. Other ground gives up a slot
        only while it has more than its share.
        """
        slot, time = self.n_stored, last_visit[unit]
        self.claim[unit] = min(self.claim[unit] + 1, FULL_CLAIM)
        if slot == N_SLOTS:
            slot = self.draw()
            loser = self.owner[slot]
            superseded = self.time[slot] < changed <= last_visit[loser]
            spare = self.share[loser] - (KEEPSAKES if time - last_visit[loser] >= N_SLOTS else 0)
            if not superseded and spare * self.claim[unit] < self.share[unit] * self.claim[loser]:
                return
            self.share[loser] -= 1
        self.n_stored = max(self.n_stored, slot + 1)
        self.share[unit] += 1
        self.owner[slot], self.time[slot], self.need[slot] = unit, time, 1.0
        for b in range(len(x)):
            store(self.x, (slot, WIDTH * b), x[b])
        for k in range(len(y)):
            self.y[slot, k] = y[k]

    @routine
    def hand_over(self, giver: int, heir: int) -> None:
        owner, old, new = self.owner, np.int32(giver), np.int32(heir)
        for slot in range(len(owner)):
            owner[slot] = new if owner[slot] == old else owner[slot]
        self.share[heir] += self.share[giver]
        self.claim[heir] = min(self.claim[heir] + self.claim[giver], FULL_CLAIM)
        self.share[giver] = self.claim[giver] = 0
