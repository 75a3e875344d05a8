"""Virtual time, in picoseconds.

Events fire by time, then in the order in which they were scheduled. Far ones wait in a heap, so
idle time costs nothing. Near ones wait unsorted in the buckets of a wheel, and when a bucket's time
comes they are moved into sorted slots. So a busy link costs O(1) per event, in little memory.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

NEVER: Final = 1 << 62
IDLE: Final = -1
ON_WHEEL: Final = -2
SLOT_BITS: Final = 5
SLOTS: Final = 32
# The index of the lowest bit of 32, by a de Bruijn sequence.
_DE_BRUIJN: Final = 0x077CB531
_LOWEST: Final = bytes(sorted(range(32), key=lambda bit: (0x077CB531 << bit & 0xFFFFFFFF) >> 27))


class Event:
    """Something that can be scheduled, once at a time."""

    def __init__(self) -> None:
        self.at: i64 = 0
        self.order: i64 = 0
        self.place: i64 = IDLE  # or ON_WHEEL, or its index in the heap
        self.later: Event | None = None

    def fire(self) -> None:
        raise NotImplementedError


@final
class Chain:
    """A linked list of events."""

    def __init__(self) -> None:
        self.head: Event | None = None
        self.tail: Event | None = None

    def append(self, event: Event) -> None:
        tail = self.tail
        if tail is None:
            self.head = event
        else:
            tail.later = event
        self.tail = event

    def insert(self, event: Event) -> None:
        """Insert the event after all those that are due at the same time or earlier."""
        if self.tail is None or self.tail.at <= event.at:
            self.append(event)
            return
        previous: Event | None = None
        following = self.head
        while following is not None and following.at <= event.at:
            previous = following
            following = following.later
        event.later = following
        if previous is None:
            self.head = event
        else:
            previous.later = event

    def remove(self, event: Event) -> None:
        previous: Event | None = None
        current = self.head
        while current is not None and current is not event:
            previous = current
            current = current.later
        if previous is None:
            self.head = event.later
        else:
            previous.later = event.later
        if event.later is None:
            self.tail = previous
        event.later = None


def _before(a: Event, b: Event) -> bool:
    return a.at < b.at or (a.at == b.at and a.order < b.order)


@final
class Clock:
    def __init__(self, ports: i64) -> None:
        # More ports mean more events a nanosecond, so narrower slots. The wheel spans 8 us.
        shift: i64 = 14
        while shift > 4 and (ports << shift) > (1 << 19):
            shift -= 1
        self.now: i64 = 0
        self.scheduled: i64 = 0
        self.slot_shift: i64 = shift
        self.shift: i64 = shift + SLOT_BITS
        self.mask: i64 = (1 << (23 - self.shift)) - 1
        self.buckets: list[Chain] = [Chain() for _ in range(self.mask + 1)]
        self.waiting: i64 = 0  # in the buckets
        self.dealt: i64 = 0  # the bucket that the slots stand for
        self.slots: list[Chain] = [Chain() for _ in range(SLOTS)]
        self.filled: i64 = 0  # a bit for each slot that holds an event
        self.heap: list[Event] = []
        self.far_at: i64 = NEVER
        self.interrupted = False

    def schedule(self, event: Event, at: i64) -> None:
        """Schedule an idle event, no earlier than now."""
        event.at = at
        event.order = self.scheduled
        self.scheduled += 1
        ahead = (at >> self.shift) - self.dealt
        if ahead > self.mask:
            self.heap.append(event)
            self._settle(event, len(self.heap) - 1)
            return
        event.place = ON_WHEEL
        if ahead:
            self.buckets[(at >> self.shift) & self.mask].append(event)
            self.waiting += 1
        else:
            self._slot_in(event)

    def _slot_in(self, event: Event) -> None:
        index = (event.at >> self.slot_shift) & (SLOTS - 1)
        self.slots[index].insert(event)
        self.filled |= 1 << index

    def reschedule(self, event: Event, at: i64) -> None:
        self.cancel(event)
        self.schedule(event, at)

    def cancel(self, event: Event) -> None:
        if event.place == ON_WHEEL and event.at >> self.shift != self.dealt:
            self.buckets[(event.at >> self.shift) & self.mask].remove(event)
            self.waiting -= 1
        elif event.place == ON_WHEEL:
            index = (event.at >> self.slot_shift) & (SLOTS - 1)
            self.slots[index].remove(event)
            if self.slots[index].head is None:
                self.filled &= ~(1 << index)
        elif event.place != IDLE:
            last = self.heap.pop()
            if last is not event:
                self._settle(last, event.place)
            elif not self.heap:
                self.far_at = NEVER
        event.place = IDLE

    def _settle(self, event: Event, index: i64) -> None:
        """Put an event in the heap's hole at `index`, and move it to where it belongs."""
        heap = self.heap
        size: i64 = len(heap)
        while index > 0 and _before(event, heap[(index - 1) >> 1]):
            parent = heap[(index - 1) >> 1]
            heap[index] = parent
            parent.place = index
            index = (index - 1) >> 1
        while 2 * index + 1 < size:
            below = 2 * index + 1
            if below + 1 < size and _before(heap[below + 1], heap[below]):
                below += 1
            child = heap[below]
            if not _before(child, event):
                break
            heap[index] = child
            child.place = index
            index = below
        heap[index] = event
        event.place = index
        self.far_at = heap[0].at

    def _deal(self, until: i64) -> None:
        """Turn the wheel to the next bucket with events, or else to the moment `until`."""
        last = until >> self.shift
        while self.waiting and not self.filled and self.dealt < last:
            self.dealt += 1
            bucket = self.buckets[self.dealt & self.mask]
            event = bucket.head
            bucket.head = None
            bucket.tail = None
            while event is not None:
                following = event.later
                event.later = None
                self._slot_in(event)
                self.waiting -= 1
                event = following
        if not self.filled and self.dealt < last:
            self.dealt = last

    def _take(self, until: i64) -> Event | None:
        """Remove and return the first event, if it is due by `until`."""
        if not self.filled:
            self._deal(until if until < self.far_at else self.far_at)
        if self.filled:
            lowest = self.filled & -self.filled
            index: i64 = _LOWEST[(lowest * _DE_BRUIJN >> 27) & (SLOTS - 1)]
            slot = self.slots[index]
            event = slot.head
            assert event is not None
            if event.at <= until and (event.at < self.far_at or _before(event, self.heap[0])):
                slot.head = event.later
                if event.later is None:
                    slot.tail = None
                    self.filled ^= lowest
                else:
                    event.later = None
                event.place = IDLE
                return event
        if self.far_at > until:
            return None
        far = self.heap[0]
        self.cancel(far)
        return far

    def advance(self, until: i64, max_events: i64) -> bool:
        """Fire what is due by `until`. False if `max_events` or `interrupted` came first.

        Compiled code delays signals, so callers keep `max_events` to a few milliseconds of work.
        """
        self.interrupted = False
        while max_events > 0 and not self.interrupted:
            event = self._take(until)
            if event is None:
                self.now = max(self.now, until)
                return True
            self.now = event.at
            event.fire()
            max_events -= 1
        return False

    def jump(self, time: i64, moved: list[Event]) -> None:
        """Move the clock on, and these events with it. No other may fall due meanwhile."""
        moved.sort(key=lambda event: (event.at, event.order))
        for event in moved:
            self.cancel(event)
        self.advance(self.now + time, 1)
        for event in moved:
            self.schedule(event, event.at + time)

    def pending(self) -> list[Event]:
        events = list(self.heap)
        for chain in self.slots + self.buckets:
            event = chain.head
            while event is not None:
                events.append(event)
                event = event.later
        return events
