"""A fixed store of past samples for rehearsal, shared out evenly among the fine units.

It is balanced over the ground covered, not over time: a million samples from one place only
overwrite each other.
"""

import numpy as np

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.blocks import blocks_for
from streamllm.compiled.runtime.lanes import WIDTH
from streamllm.compiled.runtime.views import store

N_SLOTS = 2048


class Memory(State):
    x: Floats  # (slots, inputs filled up to whole Lanes)
    y: Floats  # (slots, outputs)
    time: np.ndarray  # when each sample came
    owner: np.ndarray  # the unit that was nearest to it
    share: np.ndarray  # (units,): how many slots each owns
    witness: np.ndarray  # (units,): a slot that the unit owned, and may still own
    n_stored: int
    seed: int

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int) -> None:
        super().__init__(
            x=np.broadcast_to(0.0, (N_SLOTS, WIDTH * blocks_for(n_inputs))),
            y=np.broadcast_to(0.0, (N_SLOTS, n_outputs)),
            time=np.zeros(N_SLOTS, np.int64),
            owner=np.zeros(N_SLOTS, np.int32),
            share=np.zeros(max_units, np.int64),
            witness=np.zeros(max_units, np.int64),
            n_stored=0,
            seed=1,
        )

    @inline
    def begin(self) -> None:
        self.n_stored = 0
        for unit in range(len(self.share)):
            self.share[unit] = 0

    @inline
    def draw(self) -> int:
        """A random slot in use, by Lehmer's generator."""
        self.seed = self.seed * 48_271 % (2**31 - 1)
        return self.seed * self.n_stored >> 31

    @inline
    def has_witness(self, unit: int, changed: int) -> bool:
        """Whether the unit's witness is still its own, and from after the last change."""
        slot = self.witness[unit]
        return (slot < self.n_stored) & (self.owner[slot] == unit) & (self.time[slot] >= changed)

    @inline
    def offer(self, x: Blocks, y: Floats, unit: int, last_visit: np.ndarray, changed: int) -> None:
        """Store a sample that `unit` has just had, in a free slot or perhaps in a random one.

        Ground that is still being visited can make up for a loss. Other ground gives up a slot
        only while it has more than its share.
        """
        slot, time = self.n_stored, last_visit[unit]
        if slot == N_SLOTS:
            slot = self.draw()
            loser = self.owner[slot]
            superseded = self.time[slot] < changed <= last_visit[loser]
            margin = 0 if time - last_visit[loser] < N_SLOTS else 2
            if not superseded and self.share[loser] < self.share[unit] + margin:
                return
            self.share[loser] -= 1
        if not self.has_witness(unit, changed):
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
        owner, old, new = self.owner, np.int32(giver), np.int32(heir)
        for slot in range(len(owner)):
            owner[slot] = new if owner[slot] == old else owner[slot]
        if not self.share[heir]:
            self.witness[heir] = self.witness[giver]
        self.share[heir] += self.share[giver]
        self.share[giver] = 0
