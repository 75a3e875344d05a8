from hypothesis import given
from hypothesis import strategies as st

from twin.engine.clock import Clock
from twin.engine.pfc import Pfc

TIMES = st.integers(0, 40_000) | st.integers(0, 20_000_000) | st.integers(0, 10**13)


@given(st.lists(st.tuples(TIMES, st.booleans()), max_size=60), st.sampled_from([2, 100, 10_000]))
def test_events_fire_by_time_then_by_order_and_cancelled_ones_never(plan, ports):
    clock = Clock(ports)
    # An unattached Pfc is an event that does nothing.
    events = [Pfc(clock) for _ in plan]
    for event, (at, _) in zip(events, plan, strict=True):
        clock.schedule(event, at)
    for event, (_, cancelled) in zip(events, plan, strict=True):
        if cancelled:
            clock.cancel(event)
    for at, index in sorted((at, i) for i, (at, cancelled) in enumerate(plan) if not cancelled):
        assert events[index] in clock.pending()
        assert not clock.advance(10**14, 1)
        assert clock.now == at
        assert events[index] not in clock.pending()
    assert clock.advance(10**14, 1)
    assert (clock.now, clock.pending()) == (10**14, [])
