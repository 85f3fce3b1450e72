"""A fixed store of past samples for rehearsal, shared out evenly among the fine units.

It is balanced over the ground covered, not over time: a million samples from one place only
overwrite each other.
"""

import numpy as np

from streamllm.compiled.adaptive.scale import blocks_for
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.lanes import WIDTH
from streamllm.compiled.runtime.views import store

N_SLOTS = 2048


class Memory(State):
    x: Floats  # (slots, inputs, filled up to whole Lanes)
    y: Floats  # (slots, outputs)
    time: np.ndarray  # when each sample came
    owner: np.ndarray  # the unit that was nearest to it
    share: np.ndarray  # (units,): how many slots each owns
    witness: np.ndarray  # (units,): a slot that the unit owned, and may still own
    n_stored: int
    outdated: int  # samples from before this time describe a plant that has since changed
    seed: int

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int) -> None:
        super().__init__(
            x=np.zeros((N_SLOTS, WIDTH * blocks_for(n_inputs))),
            y=np.zeros((N_SLOTS, n_outputs)),
            time=np.zeros(N_SLOTS, np.int64),
            owner=np.zeros(N_SLOTS, np.int32),
            share=np.zeros(max_units, np.int64),
            witness=np.zeros(max_units, np.int64),
            n_stored=0,
            outdated=0,
            seed=1,
        )

    @inline
    def begin(self) -> None:
        self.n_stored = self.outdated = 0
        for unit in range(len(self.share)):
            self.share[unit] = 0

    @inline
    def draw(self) -> int:
        """A random slot in use, by Lehmer's generator."""
        self.seed = self.seed * 48_271 % (2**31 - 1)
        return self.seed * self.n_stored >> 31

    @inline
    def is_current(self, slot: int) -> bool:
        return self.time[slot] >= self.outdated

    @inline
    def has_witness(self, unit: int) -> bool:
        slot = self.witness[unit]
        return (slot < self.n_stored) & (self.owner[slot] == unit) & self.is_current(slot)

    @routine
    def offer(self, x: Blocks, y: Floats, unit: int, time: int) -> None:
        """Take a free slot, or a random one if that is outdated, the unit's own or a richer's."""
        slot = self.n_stored
        if slot == N_SLOTS:
            slot = self.draw()
            loser = self.owner[slot]
            if self.is_current(slot) and loser != unit and self.share[loser] < self.share[unit] + 2:
                return
            self.share[loser] -= 1
        if not self.has_witness(unit):
            self.witness[unit] = slot
        self.n_stored = max(self.n_stored, slot + 1)
        self.share[unit] += 1
        self.owner[slot], self.time[slot] = unit, time
        for b in range(len(x)):
            store(self.x, (slot, WIDTH * b), x[b])
        for k in range(len(y)):
            self.y[slot, k] = y[k]

    @routine
    def hand_over(self, giver: int, heir: int) -> None:
        owner = self.owner
        for slot in range(len(owner)):
            owner[slot] = heir if owner[slot] == giver else owner[slot]
        if not self.share[heir]:
            self.witness[heir] = self.witness[giver]
        self.share[heir] += self.share[giver]
        self.share[giver] = 0
