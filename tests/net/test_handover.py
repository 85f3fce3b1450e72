from streamllm.net import handover


def test_the_core_is_offered_after_a_wait_unless_another_program_just_took_it(monkeypatch):
    offers, back_at = [], 0.0
    monkeypatch.setattr(handover.os, "sched_yield", lambda: offers.append(now))
    monkeypatch.setattr(handover, "monotonic", lambda: back_at)
    loop = handover.Handover()
    for now, waited, away in [(1, 0, 0), (2, 1e-3, 0), (3, 1e-3, 3e-3), (4, 1e-3, 0), (9, 1e-3, 0)]:
        loop.waited, back_at = waited, now + away
        loop.offer(now)
    assert offers == [2, 3, 9]
