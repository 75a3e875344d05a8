"""A host's counters, from `rdma statistic show`, the files in hw_counters, and `ethtool -S`."""

from __future__ import annotations

import re
from typing import Any

from twin.inputs.counters import terminal
from twin.inputs.counters.reading import Key, Reading, number

RDMA = "rdma statistic show"
ETHTOOL = "ethtool -S"
# Each thing that is counted, under the names that mlx5, bnxt_re and rxe give it.
NAKS = ("packet_seq_err", "seq_err_naks_rcvd", "rcvd_seq_err")
TIMEOUTS = ("local_ack_timeout_err", "to_retransmits", "completer_retry_err")
GAPS = ("out_of_sequence", "implied_nak_seq_err", "oos_drop_count", "out_of_seq_request")
GIVEN_UP = ("req_transport_retries_exceeded", "max_retry_exceeded", "retry_exceeded_err")
EARLY_RESENDS = ("roce_adp_retrans", "duplicate_request", "dup_req")
MARKED = ("np_ecn_marked_roce_packets", "rx_ecn_marked_pkts")
CNPS_SENT = ("np_cnp_sent", "tx_cnp_pkts")
CNPS_HANDLED = ("rp_cnp_handled", "rx_cnp_pkts")
CNPS_IGNORED = ("rp_cnp_ignored",)
CNPS_MADE_UP = ("roce_slow_restart_cnps",)
SENT = ("tx_vport_rdma_unicast_packets", "tx_pkts", "sent_pkts")
RECEIVED = ("rx_write_requests", "rx_read_requests", "rx_pkts", "rcvd_pkts")
_OF_RDMA = {
    *(*NAKS, *TIMEOUTS, *GAPS, *GIVEN_UP, *EARLY_RESENDS, *MARKED, *CNPS_SENT, *CNPS_HANDLED),
    *(*CNPS_IGNORED, *CNPS_MADE_UP, *SENT[1:], *RECEIVED),
}
_OF_ETHTOOL = rf"{SENT[0]}|[rt]x_prio[0-7]_(?:packets|pause|discards|buf_discard)"
# A mail or a narrow terminal may break the line between a name and its value.
_PARTS = re.compile(
    rf"\blink\s(?P<link>[\w.-]+/[0-9]+)(?P<one_qp>\scntn\b)?"
    rf"|infiniband/(?P<path>[\w.-]+/ports/[0-9]+)"
    rf"|ethtool\s(?:-S|--statistics)\s(?P<interface>[\w.-]+)"
    rf"|(?P<heading>NIC\sstatistics:)"
    rf"|(?<![\w.-])(?P<name>{'|'.join(sorted(_OF_RDMA))}|{_OF_ETHTOOL})"
    rf"(?:\s<==\s|\s?[:=]\s*|\s+)(?P<value>[0-9]\S*|N/A)"
)


def _as_text(item: Any) -> str:
    """What `rdma -j` printed, as it would have been without -j."""
    if not isinstance(item, list):
        return item if isinstance(item, str) else ""
    links = (own for own in item if isinstance(own, dict) and "cntn" not in own)
    return "\n".join(
        f"link {own.get('ifname')}/{own.get('port')} "
        + " ".join(f"{name} {value}" for name, value in own.items())
        for own in links
    )


def read_host(text: str, node: str) -> Reading:
    reading, device, interface, named, skipped = Reading(), "", "", False, False
    lines = [
        " ".join(_as_text(i).split()) for i in terminal.with_json(terminal.lines_of(text, node))
    ]
    text, prompts, at = "\n".join(lines), dict[int, str](), 0
    for line in lines:
        if (host := terminal.prompt(line)) is not None:
            prompts[at] = host
        at += len(line) + 1
    for part in _PARTS.finditer(text):
        if part["link"] or part["path"]:
            device, skipped = (
                part["link"] or part["path"].replace("/ports", ""),
                bool(part["one_qp"]),
            )
        elif part["interface"]:
            interface, named = part["interface"], True
        elif part["heading"]:
            interface, named = interface if named else f"{interface}+", False
        elif part["name"] not in _OF_RDMA or not skipped:
            rdma = part["name"] in _OF_RDMA
            key = Key(part["name"], device if rdma else interface)
            reading.counters[key] = number(part["value"])
            reading.commands.add(RDMA if rdma else ETHTOOL)
            reading.prompts.add(
                prompts.get(max((n for n in prompts if n <= part.start()), default=-1), "")
            )
    return reading
