"""Terminal sessions as SONiC and a ConnectX host would print them around runs in `sim`."""

import json
from collections import Counter

from twin.backends.live.hosts.nic.counts import NAMES, counts
from twin.inputs.counters import switch as shown
from twin.inputs.counters.sessions import Sessions

_AT_INGRESS = ("ingress_full", "headroom", "shared_headroom")
_AT_EGRESS = ("egress_full", "wred", "watchdog", "link_down")
_PEAKS = {
    "headroom_peak": ("Ingress headroom per PG:", "PG"),
    "shared_peak": ("Ingress shared pool occupancy per PG:", "PG"),
    "queue_peak": ("Egress shared pool occupancy per unicast queue:", "UC"),
    "PG drops": ("Ingress PG dropped packets:", "PG"),
}


def tally(*recordings):
    """{(node, port, counter, number): value}. A host's port is its NIC's name."""
    found = Counter()
    for run in recordings:
        fabric, counters = run.fabric, run.counters
        for p in counters.ports:
            found.update({(*p.end, "RX_OK", 0): p.rx_packets, (*p.end, "TX_OK", 0): p.tx_packets})
        for p in counters.pauses:
            found[*p.end, "Tx PFC", p.priority] += p.sent
            found[*p.end, "Rx PFC", p.priority] += p.received
        for q in counters.queues:
            own = {"Counter/pkts": q.packets, "Counter/bytes": q.bytes, "EcnMarked/pkts": q.marks}
            found.update({(*q.end, name, q.queue): value for name, value in own.items()})
            found |= Counter({(*q.end, "queue_peak", q.queue): q.peak_bytes})
        for g in (g for g in counters.groups if g.end.node in fabric.switches):
            reserved = fabric.switches[g.end.node].buffers.group(g.end.port, g.group).reserved
            own = {"shared_peak": g.peak_bytes - reserved, "headroom_peak": g.peak_headroom}
            found |= Counter({(*g.end, name, g.group): value for name, value in own.items()})
        for w in counters.watchdogs:
            found[*w.end, "storms", w.queue] += 1
        for d in (d for d in run.drops if d.device in fabric.switches and d.port.startswith("Eth")):
            port = fabric.port(d.end)
            found[*d.end, "TX_DRP" if d.reason in _AT_EGRESS else "RX_DRP", 0] += d.packets
            if d.reason in _AT_INGRESS:
                found[*d.end, "PG drops", port.tc_to_group(d.priority)] += d.packets
            elif d.reason in _AT_EGRESS:
                for name in ["Drop/pkts", *["WredDrp/pkts"] * (d.reason == "wred")]:
                    found[*d.end, name, port.tc_to_queue(d.priority)] += d.packets
        for (nic, name), value in counts(run).items():
            found[fabric.nics[nic].host, nic, name, 0] += value
    return found


def table(header, rows):
    cells = [header, *([f"{c:,}" if isinstance(c, int) else c for c in row] for row in rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("  ".join(map(str.rjust, row, widths)) + "\n" for row in cells)


def _switch(fabric, node, values):
    ports, eight = list(fabric.switches[node].ports), range(8)

    def get(port, name, number=0):
        return values[node, port, name, number]

    def matrix(first, prefix, name):
        rows = ([port, *(get(port, name, n) for n in eight)] for port in ports)
        return table([first, *(f"{prefix}{n}" for n in eight)], rows)

    def by_queue(*columns):
        rows = ([[p, f"UC{n}", *(get(p, c, n) for c in columns)] for n in eight] for p in ports)
        return "\n".join(table(["Port", "TxQ", *columns], own) for own in rows)

    columns = [f"{way}X_{x}" for way in "RT" for x in ("OK", "BPS", "UTIL", "ERR", "DRP", "OVR")]
    rates = {"BPS": "12.50 KB/s", "UTIL": "0.00%"}
    rows = ([p, "U", *(rates.get(c[3:]) or get(p, c) for c in columns)] for p in ports)
    storms = ((p, n, get(p, "storms", n)) for p in ports for n in eight)
    polls = (
        [name, "default (10000)", "enable"] for name in dict.fromkeys(shown.POLLED_AS.values())
    )
    return {
        shown.CONFIG: json.dumps(fabric.switches[node].config.tables, indent=4) + "\n",
        shown.POLLING: table(["Type", "Interval (in ms)", "Status"], polls),
        shown.PORTS: table(["IFACE", "STATE", *columns], rows),
        shown.PFC: "\n".join(matrix(f"Port {way}", "PFC", f"{way} PFC") for way in ("Rx", "Tx")),
        shown.QUEUES: by_queue("Counter/pkts", "Counter/bytes", "Drop/pkts", "Drop/bytes"),
        shown.WRED: by_queue("WredDrp/pkts", "WredDrp/bytes", "EcnMarked/pkts", "EcnMarked/bytes"),
        **{
            shown.COMMAND_OF[name]: f"{title}\n{matrix('Port', prefix, name)}"
            for name, (title, prefix) in _PEAKS.items()
        },
        shown.WATCHDOG: table(
            ["QUEUE", "STATUS", "STORM DETECTED/RESTORED", "TX OK/DROP"],
            ([f"{p}:{n}", "operational", f"{k}/{k}", "0/0"] for p, n, k in storms if k),
        ),
    }


def _host(fabric, node, values):
    links = (
        f"link mlx5_{n}/1 " + " ".join(f"{c} {values[node, nic.name, c, 0]}" for c in NAMES) + "\n"
        for n, nic in enumerate(fabric.hosts[node].nics)
    )
    return {"rdma statistic show": "".join(links)}


def texts(fabric, values, without=()):
    """Each node's session, without the commands named."""
    outputs = {name: _switch(fabric, name, values) for name in fabric.switches}
    outputs |= {name: _host(fabric, name, values) for name in fabric.hosts}
    return {
        name: "".join(f"admin@{name}:~$ {c}\n{text}" for c, text in own.items() if c not in without)
        for name, own in outputs.items()
    }


def sessions(fabric, by_node):
    found = Sessions()
    for node in (*fabric.switches, *fabric.hosts):
        if node in by_node:
            found.add(fabric, node, by_node[node], node)
        else:
            found.missing[node] = "has no file"
    return found


def save(folder, by_node):
    folder.mkdir(parents=True)
    for node, text in by_node.items():
        (folder / f"{node}.txt").write_text(text)
    return folder
