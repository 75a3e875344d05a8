"""What the hosts' transport counted in a run, under the names that mlx5 gives its counters."""

from __future__ import annotations

from collections import Counter

from twin.run.recording import Recording

NAMES = (
    *("sent_pkts", "rcvd_pkts", "out_of_sequence", "packet_seq_err", "local_ack_timeout_err"),
    *("rp_cnp_ignored", "rp_cnp_handled", "np_ecn_marked_roce_packets", "np_cnp_sent"),
)


def counts(recording: Recording) -> Counter[tuple[str, str]]:
    """By NIC and name. The two totals, which mlx5 lacks, have soft-RoCE's names."""
    fabric, found = recording.fabric, Counter[tuple[str, str]]()
    for port in recording.counters.ports:
        if (nic := fabric.nic_at.get(port.end)) and nic.name in fabric.nics:
            found[nic.name, "sent_pkts"] += port.data_packets
    for c in recording.connections:
        found[c.dst, "rcvd_pkts"] += c.received
        found[c.dst, "out_of_sequence"] += c.naks
        found[c.dst, "np_ecn_marked_roce_packets"] += c.marked
        found[c.dst, "np_cnp_sent"] += c.cnps_sent
        found[c.src, "packet_seq_err"] += c.naks
        found[c.src, "local_ack_timeout_err"] += c.timeouts
        found[c.src, "rp_cnp_handled" if c.dcqcn else "rp_cnp_ignored"] += c.cnps_received
    return found
