"""Seeded scenarios for comparing fast with exact: long traffic, and things that happen to it."""

from random import Random
from typing import NamedTuple

from chaos import faults, traffic
from tests.support import PROFILE_5M, PROFILE_40M, configured, made, with_nics

# About how many bytes a scenario sends in all.
LOAD = 6e9
SHAPES = [(2, 2, 4), (2, 2, 4), (3, 2, 3), (2, 1, 4), (4, 2, 2), (2, 4, 4)]
BROKEN = {
    "RoCE in a lossy class": {"DSCP_TO_TC_MAP/ROCE/26": "0"},
    "RoCE in a lossy group": {"TC_TO_PRIORITY_GROUP_MAP/ROCE/3": "0"},
    "pauses stop the wrong queue": {"MAP_PFC_PRIORITY_TO_QUEUE/ROCE/3": "4"},
    "little headroom": {f"BUFFER_PROFILE/{PROFILE_40M}/xoff": "9216"},
    "a small alpha": {f"BUFFER_PROFILE/{PROFILE_40M}/dynamic_th": "-7"},
    "a small pool": {"BUFFER_POOL/ingress_lossless_pool/size": "12000000"},
    "no ECN": {"WRED_PROFILE/ROCE_ECN/wred_green_enable": "false"},
    "WRED drops": {"WRED_PROFILE/ROCE_ECN/ecn": "ecn_none"},
    "late ECN": {
        "WRED_PROFILE/ROCE_ECN/green_min_threshold": "8000000",
        "WRED_PROFILE/ROCE_ECN/green_max_threshold": "9000000",
    },
    "strict best effort": {"SCHEDULER/best_effort": {"type": "STRICT"}},
    "little headroom to hosts": {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "9216"},
}
BROKEN_NICS = {
    "a NIC without PFC": {"pfc": []},
    "a NIC without DCQCN": {"dcqcn": False},
    "a NIC on another DSCP": {"tos": 2},
    "a short ACK timeout": {"ack_timeout": 4},
}


class Scenario(NamedTuple):
    fabric: object
    items: list
    words: list[str]


def _main(rng, hosts, load):
    """The long traffic, and how long it would take with no contention, in microseconds."""
    kind = rng.choice(["job", "job", "ring", "scattered ring", "writes", "permutation", "incast"])
    some = rng.sample(hosts, rng.randint(3, min(6, len(hosts))))
    ordered = sorted(some, key=hosts.index)
    each, steps = load / len(some), rng.randint(3, 12)
    if kind == "job":
        size, compute = int(each / steps / 2), f"{rng.choice([1, 5, 20])}ms"
        sharded = rng.random() < 0.3
        items = [
            traffic.TrainingJob(
                ordered, steps=steps, gradients=size, compute=compute, sharded=sharded
            )
        ]
    elif kind in ("ring", "scattered ring"):
        ranks, steps = ordered if kind == "ring" else some, rng.choice([1, 1, steps])
        items = [traffic.RingAllReduce(ranks, int(each / steps / 2), iterations=steps)]
    elif kind == "writes":
        pairs = list(zip(some[::2], some[1::2], strict=False))
        each = load / len(pairs)
        items = [traffic.Write(*pair, int(each * rng.uniform(0.5, 1.5))) for pair in pairs]
    elif kind == "permutation":
        items = [traffic.Permutation(some, int(each))]
    else:
        items, each = [traffic.Incast(some[1:], some[0], int(load / len(some[1:])))], load
    return kind, items, some, each / 12_500


def _fault(rng, fabric, some, at):
    host, other = rng.sample(some, 2)
    leaf = fabric.attachment(fabric.nics[host]).node
    spine = rng.choice([name for name in fabric.switches if name.startswith("spine")])
    timed = {"at": at, "duration": f"{rng.choice([1, 3, 8])}ms"}
    return rng.choice(
        [
            faults.LinkFlap(leaf, spine, at=at, down_for=timed["duration"]),
            faults.LinkFlap(leaf, spine, at=at, down_for="300us", times=2),
            faults.LinkFlap(host, at=at),
            faults.BgpReset(leaf, spine, at=at, down_for=timed["duration"]),
            faults.DegradedLink(leaf, spine, speed="25G", **timed),
            faults.BitErrors(leaf, spine, rate=1e-7, **timed),
            faults.PauseStorm(host, **timed),
            faults.SlowReceiver(host, "40G", **timed),
            faults.Saturate([host, other], **timed),
            faults.WrongCosMap(rng.choice([leaf, spine]), **timed),
            faults.IgnorePause(host, **timed),
            faults.Straggler(host, **timed),
        ]
    )


def scenario(seed, load=LOAD):
    rng = Random(seed)
    leaves, spines, per_leaf = rng.choice(SHAPES)
    fabric = made(leaves=leaves, spines=spines, hosts_per_leaf=per_leaf)
    hosts = list(fabric.nics)
    kind, items, some, lasts_us = _main(rng, hosts, load)
    words = [kind]

    def moment():
        return f"{int(rng.uniform(0.1, 0.7) * lasts_us)}us"

    # Most broken configs lose nothing until buffers fill, so those get harder incasts.
    broken = rng.random() < 0.45
    if rng.random() < (0.85 if broken else 0.4):
        receiver, *senders = rng.sample(hosts, rng.randint(3, len(hosts)))
        size = f"{rng.choice([3, 10, 30] if broken else [1, 3, 10])}MB"
        dcqcn = rng.random() < (0.3 if broken else 0.7)
        items.append(traffic.Incast(senders, receiver, size, at=moment(), dcqcn=dcqcn))
        words.append("a later incast")
    if rng.random() < 0.4:
        items.append(_fault(rng, fabric, some, moment()))
        words.append(type(items[-1]).__name__)
    if broken:
        words.append(name := rng.choice([*BROKEN, *BROKEN_NICS]))
        if name in BROKEN_NICS:
            fabric = with_nics(fabric, rng.choice(some), **BROKEN_NICS[name])
        else:
            where = "leaf1 leaf2" if "hosts" in name else rng.choice(["*", "leaf1", "spine1"])
            fabric = configured(fabric, where, BROKEN[name])
    return Scenario(fabric, items, words)
