"""Every rule that a finding can name. Waivers and users' scripts rely on these names.

`make docs` writes the manual's tables of rules from this one.
"""

# One rule a line reads best, however long its summary.
# ruff: noqa: E501

from __future__ import annotations

from enum import Flag, auto
from typing import NamedTuple

from twin.fabric.finding import Severity


class Tag(Flag):
    NONE = 0
    PATH = auto()
    """Concerns RoCE's class, and so matters only at ports that RoCE crosses."""
    CHIP = auto()
    """Depends on the chip's cell size, or on the time that a peer takes to obey a pause."""
    ROUTING = auto()
    """Depends on the routes, so it proves nothing where routing is not modelled."""
    SLOWS = auto()
    """Can slow RoCE down, but loses none of it."""
    SCALE = auto()
    """Gets worse with the number of busy ports."""
    WAIVABLE = auto()
    """A waiver accepts it although the audit does not report it."""


class Rule(NamedTuple):
    name: str
    family: str
    """A key of `twin.audit.FAMILIES`, or `run` or `rehearsal` for what only those report."""
    severity: tuple[Severity, ...]
    """With both, it is an error if RoCE or logins suffer."""
    tags: Tag
    summary: str
    """What it finds, in Markdown."""

    @property
    def waivable(self) -> bool:
        return self.family not in ("run", "rehearsal") or Tag.WAIVABLE in self.tags


E: tuple[Severity, ...] = ("error",)
W: tuple[Severity, ...] = ("warning",)
EW = E + W
NONE, PATH, CHIP, ROUTING = Tag.NONE, Tag.PATH, Tag.CHIP, Tag.ROUTING
SLOWS, SCALE, WAIVABLE = Tag.SLOWS, Tag.SCALE, Tag.WAIVABLE

# fmt: off
_TABLE = (
    Rule("startup-stall", "startup", E, NONE, "a port or buffer row that [keeps the whole switch from starting](#rows-that-stall-a-switch)"),
    Rule("pool-too-large", "memory", E, NONE, "a buffer pool larger than the chip's memory"),
    Rule("no-qos", "class", E, PATH, "a fabric or a switch with no QoS at all, so that nothing is lossless"),
    Rule("nic-tos", "class", EW, PATH, "a ToS that is not the intent's DSCP"),
    Rule("nic-priority", "class", E, PATH, "a trust mode or `dscp2prio` that puts RoCE on another priority"),
    Rule("nic-pfc", "class", E, PATH, "PFC off on the NIC"),
    Rule("map-unbound", "class", E, PATH, "a port with no DSCP, priority group or queue map"),
    Rule("class-map", "class", EW, PATH, "RoCE's DSCP or PCP in a class that is not lossless"),
    Rule("group-map", "class", E, PATH, "RoCE's class in a group that does not pause its priority"),
    Rule("queue-map", "class", E, PATH, "a pause that stops another queue than RoCE's"),
    Rule("pfc-off", "class", E, PATH, "RoCE's priority missing from `pfc_enable`"),
    Rule("dscp-rewrite", "class", E, PATH, "a port that changes RoCE's DSCP"),
    Rule("best-effort-paused", "class", E, PATH, "DSCP 0 in a group that pauses"),
    Rule("no-headroom", "class", E, PATH, "PFC with no `xoff`, or no lookup row for the speed and length"),
    Rule("headroom", "headroom", E, PATH | CHIP, "an `xoff` too small for the real cable, speed and packet size, with the bytes short"),
    Rule("small-frames", "headroom", W, PATH | CHIP, "headroom that loses RoCE only below `roce.min_packet_size`, which is the path MTU by default"),
    Rule("shared-headroom", "pools", E, PATH | CHIP | SCALE, "a headroom pool too small for all ports to pause at once"),
    Rule("pool-exhausted", "pools", E, PATH | CHIP, "reservations that leave no room for one frame"),
    Rule("egress-limit", "pools", E, PATH | CHIP | SCALE, "an egress queue that fills before ingress pauses"),
    Rule("wred-drops", "ecn", E, PATH, "WRED without ECN on RoCE's queue"),
    Rule("ecn-off", "ecn", W, PATH | SLOWS, "no WRED profile, or one that is not enabled or that a switch may refuse"),
    Rule("ecn-late", "ecn", W, PATH | SLOWS | SCALE, "the count of busy ports at which pause can come before marking"),
    Rule("cnp-class", "ecn", EW, PATH, "CNPs in best effort's queue, where a flood drops them; a warning if they wait behind RoCE, or use another DSCP than intended"),
    Rule("cnp-buffer", "ecn", EW, PATH, "best effort that can fill the priority group that CNPs share; a warning if a flood must first take most of the pool"),
    Rule("nic-ect", "ecn", E, PATH | SLOWS, "a ToS that is not ECN-capable on a NIC with DCQCN off, so WRED drops it"),
    Rule("nic-dcqcn", "ecn", W, PATH | SLOWS, "DCQCN off on some hosts only"),
    Rule("watchdog", "watchdog", W, PATH, "a port that the watchdog does not cover or never restores. On a host's port, the storm test fails"),
    Rule("watchdog-order", "watchdog", E, PATH, "a watchdog between switches that can fire before the one at a storming host's port, and so drop other hosts' RoCE"),
    Rule("watchdog-equal", "watchdog", W, PATH, "the same risk on a switch that has one timer for all its ports, as SONiC's defaults do"),
    Rule("nic-timeout", "hosts", E, PATH, "retries that run out sooner than a pause, a full buffer or reconvergence can last"),
    Rule("nic-mtu", "hosts", EW, PATH, "a path MTU below what the port allows; an error if it differs from other hosts' under NCCL 2.20 to 2.28"),
    Rule("slow-receiver", "hosts", W, PATH | SLOWS, "a host slower than its link"),
    Rule("stack-drift", "hosts", W, PATH, "a driver, firmware, CUDA or NCCL version off the pinned `stack`"),
    Rule("rdma-off", "hosts", E, PATH, "a variable such as `NCCL_IB_DISABLE` that makes the job use TCP"),
    Rule("nic-conflict", "hosts", W, NONE, "a key in twin.yml or an `exec` line that a host's own output or variables contradict"),
    Rule("nic-rate", "hosts", W, PATH | SLOWS, "a `ratelimit` on RoCE's traffic class, or a class with no guaranteed bandwidth"),
    Rule("nic-headroom", "hosts", E, PATH, "a `Cable len` or a receive buffer too small for the real cable; PFC on for best effort, which the switch does not pause"),
    Rule("dangling-reference", "references", EW, NONE, "a row that SONiC leaves out because a name does not resolve"),
    Rule("not-applied", "references", W, NONE, "a setting that the switch refuses, or that nothing on it reads"),
    Rule("not-understood", "coverage", W, NONE, "a setting that is [unsupported or unknown](verdicts.md#which-settings-a-verdict-covers)"),
    Rule("accept-unused", "coverage", W, NONE, "an entry under `accept` in twin.yml that matches no such setting"),
    Rule("mtu", "reach", E, NONE, "a port, port channel, sub-interface or VLAN too small for RoCE"),
    Rule("link-down", "reach", E, NONE, "a cabled port that is shut, has no speed or FEC in common with its peer, or lacks the RS FEC that its speed needs"),
    Rule("link-speed", "speeds", W, SLOWS, "autoneg that brings a link up below its `speed`"),
    Rule("link-unrouted", "reach", E, ROUTING, "a link with no routed interface at both ends, or a cabled port whose [interface is not made](#interfaces-that-are-not-made)"),
    Rule("bgp-session", "reach", E, ROUTING, "a session that cannot come up"),
    Rule("no-route", "reach", E, ROUTING, "a host that others cannot reach"),
    Rule("stray-neighbor", "stray", EW, NONE, "a BGP neighbour or local address in no subnet of its switch; an error if that cuts the switch off"),
    Rule("stray-network", "stray", EW, NONE, "a `network` statement for a subnet that the switch lacks, while its hosts' is not announced"),
    Rule("route-policy", "reach", E, ROUTING, "a filter, an aggregate or a static route that keeps hosts apart"),
    Rule("no-backup-route", "backup", W, ROUTING, "a filter that keeps hosts apart once one link fails; up to three links are tried"),
    Rule("bond", "reach", E, NONE, "a port channel that faces no LACP bond, or a bond that faces no port channel"),
    Rule("host-address", "host-ip", E, NONE, "a NIC that is left with no address, or a host that also has another's"),
    Rule("host-route", "host-ip", E, ROUTING, "a [host](formats.md#addresses-and-routes) with no route, a wrong netmask, or a gateway that no switch answers for"),
    Rule("host-arp", "host-ip", E, NONE, "a NIC that does not answer ARP for its address, or another that does"),
    Rule("arp-flux", "host-ip", W, NONE, "NICs of one host in one subnet, whose ARP settings are not shown or are incomplete"),
    Rule("host-gid", "host-ip", EW, NONE, "a [GID](formats.md#gids) that cannot cross a router, or that differs in kind from its peer's; a warning for an old NCCL's default in a fabric of one VLAN"),
    Rule("host-command", "host-ip", W, NONE, "an `exec` line that Linux refuses"),
    Rule("vlan-tag", "reach", E, NONE, "a sub-interface or a host whose VLAN tag the far end does not take"),
    Rule("acl-drop", "acls", E, NONE, "a data ACL that drops RoCE, its ACKs or CNPs, BGP, or in-band SSH"),
    Rule("reordering", "balancing", E, NONE, "[per-packet routing](routing.md#out-of-order-packets) with NICs that need order"),
    Rule("ecmp-hash", "balancing", W, NONE, "a hash that cannot tell a host's queue pairs apart"),
    Rule("hash-seed", "balancing", W, SLOWS, "two tiers with [one hash seed](routing.md#ecmp-hashing-and-adaptive-routing), so that the later one leaves links idle"),
    Rule("pkey-missing", "tenants", E, NONE, "hosts of one [tenant](routing.md#tenants) with no P_Key in common"),
    Rule("tenant-leak", "tenants", E, ROUTING, "hosts that can reach another tenant's"),
    Rule("evpn", "overlay", E, ROUTING, "a row that keeps a VRF's routes from crossing the fabric"),
    Rule("tunnel-dscp", "overlay", EW, NONE, "a tunnel that gives every packet one DSCP"),
    Rule("slurm-topology", "placement", EW, NONE, "a [Slurm topology](jobs.md#slurms-topology) that differs from the cabling"),
    Rule("cabling", "cabling", W, NONE, "a cable that DEVICE_NEIGHBOR plans otherwise"),
    Rule("mtu-mismatch", "cabling", W, NONE, "a port smaller than what its peer sends"),
    Rule("untagged-host", "cabling", W, NONE, "a host with no VLAN tag, on a port that takes only tagged frames"),
    Rule("missing-nic", "cabling", W, NONE, "a host with fewer RoCE NICs than most on its leaf"),
    Rule("duplicate-address", "duplicates", EW, NONE, "an address used twice in one VRF of one network, unless it is anycast"),
    Rule("duplicate-mac", "duplicates", E, NONE, "one MAC address at both ends of a routed link, or on two EVPN switches"),
    Rule("buffer-cycle", "cycles", EW, ROUTING, "links that wait on each other in a ring; a warning if only after one link fails"),
    Rule("unmanaged", "management", E, NONE, "a switch that no jump host can reach"),
    Rule("managed-in-band", "management", E, NONE, "management that depends on the fabric"),
    Rule("locked-out", "management", EW, NONE, "a control-plane ACL that refuses the jump host's SSH, or SNMP"),
    Rule("management-exposed", "management", W, NONE, "SSH or SNMP open to hosts. The isolation test fails"),
    Rule("aaa-in-band", "login", EW, NONE, "TACACS or RADIUS routed over the fabric"),
    Rule("vrf-lockout", "login", EW, NONE, "an AAA server or SNMP listener outside the management VRF"),
    Rule("drift", "drift", W, NONE, "switches of one role and SKU that treat packets differently"),
    Rule("unsaved-change", "drift", W, NONE, "on a live lab, a running row that the saved configuration lacks"),
    Rule("too-few-vfs", "kubernetes", E, NONE, "a policy with too few VFs for the pods, or a pod that asks for fewer than its networks need"),
    Rule("resource-name", "kubernetes", EW, NONE, "a resource that nothing offers"),
    Rule("device-plugin", "kubernetes", EW, NONE, "no plugin to offer it, or a Node that reports none"),
    Rule("is-rdma", "kubernetes", EW, NONE, "a VF without its RDMA device"),
    Rule("default-network", "kubernetes", EW, NONE, "a pod that starts, and sends over TCP on the default network"),
    Rule("pod-network", "kubernetes", E, NONE, "a network that does not exist, or has no `ipam`"),
    Rule("pod-address", "kubernetes", E, NONE, "an `ipam` that gives out an address twice, gives out a host's or a gateway's, or runs out"),
    Rule("pod-tenant", "kubernetes", E, NONE, "a job whose pods may land in different [tenants](routing.md#tenants)"),
    Rule("pod-pending", "kubernetes", E, NONE, "a pod that fits on no node"),
    Rule("pod-mtu", "kubernetes", EW, NONE, "an MTU above the port's or the parent's. A warning if RoCE still fits, or if the MTU is needlessly small"),
    Rule("pod-vlan", "kubernetes", E, NONE, "a VLAN that the switch port does not carry"),
    Rule("vf-oversubscribed", "kubernetes", EW, NONE, "VFs promised more than their port has. A warning if they only may send more"),
    Rule("vf-throttled", "kubernetes", W, NONE, "limits that leave over half the port unused"),
    Rule("pod-class", "pods", EW, NONE, "a ToS or VLAN priority outside RoCE's class"),
    Rule("other-priority", "run", E, WAIVABLE, "pauses on a priority other than RoCE's"),
    Rule("routes-need-oobm", "run", E, WAIVABLE, "routes that change when eth0 loses carrier"),
    Rule("slow-detection", "run", E, NONE, "timers that notice a failed link too late"),
    Rule("starved", "run", E, NONE, "a scheduler that serves another queue before RoCE's"),
    Rule("congestion", "run", E, NONE, "the busy port that slowed a job"),
    Rule("straggler", "run", E, NONE, "a host that computes more slowly than planned"),
    Rule("host-stalled", "run", E, NONE, "a host whose own pauses tripped a PFC watchdog"),
    Rule("victim-flow", "run", E, NONE, "a flow held back by congestion that it did not cause"),
    Rule("unfair", "run", E, NONE, "a flow that got far less than the others on its bottleneck"),
    Rule("ecmp-collision", "run", E, NONE, "flows hashed onto one link while others had room"),
    Rule("tensor-split", "run", W, NONE, "a tensor-parallel group that spans NVLink domains"),
    Rule("rails-apart", "run", EW, NONE, "traffic between rails that no cable joins"),
    Rule("ingress-full", "run", E, NONE, "RoCE dropped by a full priority group that does not pause"),
    Rule("nic-full", "run", E, NONE, "RoCE dropped by a NIC's full receive buffer"),
    Rule("wred", "run", E, NONE, "RoCE dropped by WRED"),
    Rule("ttl", "run", E, ROUTING, "RoCE whose TTL ran out, as in a routing loop"),
    Rule("pkey", "run", E, NONE, "RoCE dropped for a P_Key that the receiver lacks"),
    Rule("acl", "run", E, NONE, "packets dropped by an ACL"),
    Rule("copp", "run", E, NONE, "packets dropped by control-plane policing"),
    Rule("silent-loss", "run", E, NONE, "RoCE lost on a link that keeps carrier"),
    Rule("bit-errors", "run", E, NONE, "RoCE lost to bit errors"),
    Rule("undrained-reload", "rehearsal", E, NONE, "a config reload, or a restart of FRR, on a switch that was not drained"),
    Rule("drain-cuts-off", "rehearsal", E, NONE, "a drain that leaves other hosts with no path"),
    Rule("change-harms", "rehearsal", E, NONE, "a change that disturbs running traffic beyond the limits"),
    Rule("undrained-patch", "rehearsal", E, NONE, "a patch that shuts a host's only path, on a switch that was not drained"),
    Rule("change-refused", "rehearsal", E, NONE, "a target that the switch would take neither by patch nor by reload"),
    Rule("not-restored", "rehearsal", E, NONE, "a step that leaves another configuration than the one intended"),
    Rule("differs", "rehearsal", EW, NONE, "a real switch whose configuration is not the one rehearsed. `twin verify` warns of QoS that is not as in the files"),
    Rule("yang", "rehearsal", E, NONE, "with `--yang`, a setting that SONiC's YANG models reject"),
)
# fmt: on
RULES = {rule.name: rule for rule in _TABLE}


def has_tag(name: str, tag: Tag) -> bool:
    """A user's own check may name a rule that is not in the table. That has no tags."""
    return name in RULES and tag in RULES[name].tags


def families_with(tag: Tag) -> tuple[str, ...]:
    """The families that hold a rule with this tag, in the table's order."""
    return tuple(dict.fromkeys(rule.family for rule in _TABLE if tag in rule.tags))
