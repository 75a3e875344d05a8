"""What the front end expects orchagent to hand to the chip, in the form that orchagent.json keeps.

A fact is a line of text, which holds for the switch or for some of its ports.
"""

from collections import defaultdict

from twin import units

_MAPS = (
    *("dscp_to_tc", "dot1p_to_tc", "tc_to_group", "tc_to_queue", "tc_to_dscp"),
    *("pfc_to_queue", "pfc_to_group"),
)


def _profile(buffers, profile):
    on_top = f"{profile.name} is smaller than its xoff: headroom comes on top"
    own = not buffers.pools[profile.pool].headroom_bytes and on_top not in buffers.assumptions
    dynamic = profile.dynamic_th is not None
    threshold = f"dynamic {profile.dynamic_th}" if dynamic else f"static {profile.static_th}"
    pause = (profile.xoff, profile.xon, profile.xon_offset)
    text = f"{profile.pool} size {profile.reserved + profile.xoff * own} {threshold}"
    return text + " xoff {} xon {} offset {}".format(*pause) * any(pause)


def _of_port(port, buffers):
    yield f"link {'up' if port.admin_up else 'down'} {port.speed} mtu {port.mtu}"
    if port.pfc or port.pfc_asym:
        yield f"pfc {sorted(port.pfc)}" + " asymmetric" * port.pfc_asym
    for name in _MAPS:
        if (bound := getattr(port, name)).name:
            # A value that a map leaves out is 0, except in the map of priorities to groups.
            pairs = (p for p in sorted(bound.entries.items()) if p[1] or name == "pfc_to_group")
            yield " ".join((name, *(f"{key}:{value}" for key, value in pairs)))
    for kind, bound in (("group", buffers.groups), ("queue", buffers.queues)):
        for index, profile in bound[port.name].items():
            yield f"{kind} {index} {_profile(buffers, profile)}"
    for index, queue in port.queues.items():
        if queue.scheduler:
            yield f"scheduler {index} {'strict' if queue.strict else queue.weight}"
        if (wred := queue.wred) and wred.enabled:
            curve = f"{wred.min_bytes}-{wred.max_bytes} {wred.percent}%"
            yield f"wred {index} {curve} {'marks' if wred.ecn else 'drops'}"
    if watchdog := port.watchdog:
        times = watchdog.detection_ps // units.MS, (watchdog.restoration_ps or 0) // units.MS
        for index in watchdog.queues:
            yield "watchdog {} {} {} {}".format(index, watchdog.action, *times)


def facts(switch):
    """Each fact, with its ports: `*` for all of them, or none if it is the switch's."""
    if switch.stalled:
        return "stalled"
    ports = defaultdict(list)
    for port in switch.ports.values():
        for fact in _of_port(port, switch.buffers):
            ports[fact].append(port.name)
    found = {
        fact: "*" if len(names) == len(switch.ports) else ",".join(sorted(names))
        for fact, names in ports.items()
    }
    for pool in switch.buffers.pools.values():
        if not pool.name.startswith("(assumed"):
            side = "ingress" if pool.ingress else "egress"
            stated = "size" in switch.config.tables["BUFFER_POOL"][pool.name]
            size = pool.stated_bytes if stated else "computed"
            found[f"pool {pool.name} {side} size {size} xoff {pool.headroom_bytes}"] = ""
    return found
