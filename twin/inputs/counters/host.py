"""A host's counters, from `rdma statistic show`, the files in hw_counters, and `ethtool -S`."""

from __future__ import annotations

import re
from typing import Any

from twin.inputs.counters import terminal
from twin.inputs.counters.reading import Key, Reading

RDMA = "rdma statistic show"
ETHTOOL = "ethtool -S"
# Each thing that is counted, under the names that mlx5, bnxt_re and rxe give it.
NAKS = ("packet_seq_err", "seq_err_naks_rcvd", "rcvd_seq_err")
TIMEOUTS = ("local_ack_timeout_err", "to_retransmits", "completer_retry_err")
GAPS = (
    *("out_of_sequence", "oos_drop_count", "out_of_seq_request"),
    *("implied_nak_seq_err", "missing_resp"),
)
GIVEN_UP = ("req_transport_retries_exceeded", "max_retry_exceeded", "retry_exceeded_err")
LOST = (*NAKS, *GAPS, *TIMEOUTS, *GIVEN_UP, "rx_icrc_encapsulated")
DISCARDS = ("rx_roce_discards",)
NOT_READY = ("rnr_nak_retry_err", "rnr_naks_rcvd", "rcvd_rnr_err")
EARLY_RESENDS = ("roce_adp_retrans", "duplicate_request", "dup_req")
MARKED = ("np_ecn_marked_roce_packets", "rx_ecn_marked_pkts")
CNPS_SENT = ("np_cnp_sent", "tx_cnp_pkts")
CNPS_HANDLED = ("rp_cnp_handled", "rx_cnp_pkts")
CNPS_IGNORED = ("rp_cnp_ignored",)
CNPS_MADE_UP = ("roce_slow_restart_cnps",)
SENT = ("tx_vport_rdma_unicast_packets", "tx_pkts", "sent_pkts")
RECEIVED = ("rx_vport_rdma_unicast_packets", "rx_pkts", "rcvd_pkts")
REQUESTS = ("rx_write_requests", "rx_read_requests")
OF_RDMA = {
    *(*LOST, *DISCARDS, *NOT_READY, *EARLY_RESENDS, *MARKED, *CNPS_SENT, *CNPS_HANDLED),
    *(*CNPS_IGNORED, *CNPS_MADE_UP, *SENT[1:], *RECEIVED[1:], *REQUESTS),
}
_OF_ETHTOOL = rf"{SENT[0]}|{RECEIVED[0]}|[rt]x_prio[0-7]_(?:packets|pause|discards|buf_discard)"
_LINK = re.compile(r"^link [\s\w/.-]*", re.M)
# Names and numbers take turns there, so two of a kind in a row are one that a terminal folded.
_IN_A_NAME = re.compile(r"(?<=[a-z_])\n(?=[a-z_])(?!link |ethtool )")
_IN_A_NUMBER = re.compile(r"(?<=[0-9])\n(?=[0-9]+\s[a-z]+_)")
# A mail or a narrow terminal may break the line between a name and its value.
_PARTS = re.compile(
    rf"\blink\s(?P<link>[\w.-]+/[0-9]+)(?P<one_qp>\scntn\b)?"
    rf"|infiniband/(?P<path>[\w.-]+/ports/[0-9]+)"
    rf"|ethtool\s(?:-S|--statistics)\s(?P<interface>[\w.-]+)"
    rf"|(?P<heading>NIC\sstatistics:)"
    rf"|(?<![\w.-])(?P<name>{'|'.join(sorted(OF_RDMA))}|{_OF_ETHTOOL})"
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


def _unfolded(link: re.Match[str]) -> str:
    return _IN_A_NUMBER.sub("", _IN_A_NAME.sub("", link[0]))


def read_host(text: str, node: str) -> Reading:
    reading, device, interface, named, skipped = Reading(), "", "", False, False
    items = terminal.with_json(terminal.lines_of(text, node))
    text = _LINK.sub(_unfolded, "\n".join(" ".join(_as_text(item).split()) for item in items))
    prompts, at = dict[int, str](), 0
    for line in text.split("\n"):
        if (host := terminal.prompt(line)) is not None:
            prompts[at] = host
        at += len(line) + 1
    for part in _PARTS.finditer(text):
        if part["link"] or part["path"]:
            device = part["link"] or part["path"].replace("/ports", "")
            skipped = bool(part["one_qp"])
        elif part["interface"]:
            interface, named = part["interface"], True
        elif part["heading"]:
            interface, named = interface if named else f"{interface}+", False
        elif part["name"] not in OF_RDMA or not skipped:
            rdma = part["name"] in OF_RDMA
            reading.note(Key(part["name"], device if rdma else interface), part["value"])
            reading.commands.add(RDMA if rdma else ETHTOOL)
            reading.names.add(
                prompts.get(max((n for n in prompts if n <= part.start()), default=-1), "")
            )
    return reading
