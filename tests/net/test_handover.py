from streamllm.net import handover


def test_the_core_is_offered_after_a_wait_unless_other_programs_keep_taking_it(monkeypatch):
    offers, back_at = [], 0.0
    monkeypatch.setattr(handover.os, "sched_yield", lambda: offers.append(now))
    monkeypatch.setattr(handover, "monotonic", lambda: back_at)
    loop = handover.Handover()
    for now in range(1, 9):
        loop.waited = 0.0 if now == 1 else 1e-3
        back_at = now + (3e-3 if now in (3, 4, 5) else 0.0)
        loop.offer(now)
    assert offers == [2, 3, 4, 5, 7, 8]
