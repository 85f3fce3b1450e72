"""Letting ZeroMQ's thread send a reply on, before the loop learns the sample.

That thread is often woken on the loop's own core, where it would wait until the loop sleeps again.
"""

import os
from time import monotonic

QUEUED = 10e-6  # seconds in which a message is read if it was already there
BRIEF = 500e-6  # seconds after which the core must have gone to another program
FADING, OFTEN = 0.98, 2.5  # that is often if it happens thrice within some ten offers
RESPITE = 2.0  # seconds for which the core is then not offered


class Handover:
    def __init__(self) -> None:
        self.waited = 0.0  # seconds for which the loop slept before the current message
        self._losses = self._resumes = 0.0

    def offer(self, now: float) -> None:
        """Yield the core, unless samples are queueing or the machine is busy."""
        if self.waited > QUEUED and now >= self._resumes:
            os.sched_yield()
            is_lost = monotonic() - now > BRIEF
            self._losses = FADING * self._losses + is_lost
            if is_lost and self._losses > OFTEN:
                self._resumes = now + RESPITE
