"""Copying a state of one moment while another thread writes to it: a sequence lock.

The writer makes the sequence odd during each step. A reader's copy is whole if the sequence was
even and did not change meanwhile. A writer that leaves no gaps would starve the reader, so a reader
that keeps failing posts a request, and the writer makes the copy at the end of its step. The writer
never waits for another thread.
"""

from typing import ClassVar

from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.atomics import compare_and_swap, fence, load_acquire, store_release
from streamllm.compiled.runtime.c_calls import usleep
from streamllm.compiled.runtime.copying import copy_fields, header_of, same_sizes, state_at
from streamllm.compiled.runtime.objects import acquire_gil, release_gil
from streamllm.compiled.runtime.state_type import REQUEST, SEQUENCE, TYPE_TAG
from streamllm.compiled.status import OK, WRONG_SIZE

ATTEMPTS = 3  # that a reader makes alone, before it asks the writer
PAUSE = 20  # microseconds between attempts
NOBODY, SERVING = 0, -1  # any other request is the address of the state to copy into


class SharedState(State):
    """A state that one thread writes to, between `lock` and `unlock`, and any thread may copy."""

    # Numbers, or nested States of numbers, that a copy must already have, as it must the shapes.
    fixed: ClassVar[tuple[str, ...]] = ()

    @inline
    def lock(self) -> None:
        sequence = header_of(self) + SEQUENCE
        store_release(sequence, load_acquire(sequence) | 1)
        fence()

    @inline
    def unlock(self) -> None:
        sequence = header_of(self) + SEQUENCE
        store_release(sequence, (load_acquire(sequence) | 1) + 1)
        if load_acquire(header_of(self) + REQUEST) != NOBODY:
            self.serve_request()

    @routine
    def serve_request(self) -> None:
        request = header_of(self) + REQUEST
        target = load_acquire(request)
        if target != NOBODY and target != SERVING and compare_and_swap(request, target, SERVING):
            copy_fields(self, state_at(self, target))
            store_release(request, NOBODY)

    @routine
    def try_copy(self, target: int) -> bool:
        """Whether the copy fitted between two steps."""
        before = load_acquire(header_of(self) + SEQUENCE)
        if before & 1:
            return False
        copy_fields(self, state_at(self, target))
        fence()
        return load_acquire(header_of(self) + SEQUENCE) == before

    @inline
    def request_copy(self, target: int) -> bool:
        """Whether the writer made the copy during one pause. If not, the request is withdrawn."""
        request = header_of(self) + REQUEST
        posted = compare_and_swap(request, NOBODY, target)
        usleep(PAUSE)
        if not posted or compare_and_swap(request, target, NOBODY):
            return False
        while load_acquire(request) == SERVING:
            usleep(PAUSE)
        return True

    @routine
    def copy_to(self, target: int, holds_gil: int) -> int:
        """Copy into the state at the address `target`. It releases the GIL only to wait."""
        header = header_of(self)
        same_type = load_acquire(target + TYPE_TAG) == load_acquire(header + TYPE_TAG)
        if not (same_type and same_sizes(self, state_at(self, target))):
            return WRONG_SIZE
        if target == header:
            return OK
        other, attempts, thread = state_at(self, target), 0, 0
        other.lock()
        while not self.try_copy(target):
            attempts += 1
            if holds_gil and not thread:
                thread = release_gil()
            if attempts < ATTEMPTS:
                usleep(PAUSE)
            elif self.request_copy(target):
                break
        other.unlock()
        if thread:
            acquire_gil(thread)
        return OK
