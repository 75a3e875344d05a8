"""Sessions as people save them read as the clean ones do."""

import json
import re
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.support import configured
from tests.verify.sessions import texts
from twin.errors import LabError
from twin.files.text import read_text
from twin.inputs.counters.host import read_host
from twin.inputs.counters.reading import Key
from twin.inputs.counters.sessions import from_devices
from twin.inputs.counters.switch import read_switch


def paged(mark):
    def page(text):
        lines = text.splitlines(keepends=True)
        return "".join(mark * (n % 7 == 6) + line for n, line in enumerate(lines))

    return page


def margin(text):
    return lambda session: re.sub("^", text, session, flags=re.M)


SAVED_AS = {
    "windows": lambda text: text.replace("\n", "\r\n"),
    "script": lambda text: text.replace("\n", "\r\r\n"),
    "coloured prompt": lambda text: re.sub(
        r"(admin@\w+):~",
        "\x1b[?2004h\x1b]0;\\1: ~\x07\x1b[01;32m\\1\x1b[00m:\x1b[01;34m~\x1b[0m",
        text,
    ),
    "more": paged("\x1b[7m--More--(41%)\x1b[27m\r\x1b[K"),
    "more, rubbed out": paged("--More--" + "\b" * 8 + " " * 8 + "\b" * 8),
    "less": paged(":\x1b[K\r\x1b[K"),
    "time stamps": margin("[2026-03-01 10:15:02.123] "),
    "folded at 80 columns": lambda text: re.sub(r"(?m)^(?!link)(.{80})(?=.)", r"\1\n", text),
    "quoted": margin("> "),
    "no prompts": lambda text: re.sub(r"admin@.*\n", "", text),
    "pasted in a chat": lambda text: re.sub(" +", " ", text),
    "tabs": lambda text: re.sub("  +", "\t", text),
    "no separators": lambda text: re.sub(r"(?<=\d),(?=\d{3}\b)(?![^\n]*\")", "", text),
    "a typo": lambda text: text.replace("$ show pfc", "$ shwo\b \b\b \bow pfc"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_saved_session(pilot, sound, tmp_path, way):
    clean = texts(pilot, sound)
    for node, read in (
        ("leaf1", lambda t: read_switch(t, "leaf1", "")),
        ("host1", lambda t: read_host(t, "host1")),
    ):
        (path := tmp_path / node).write_bytes(SAVED_AS[way](clean[node]).encode())
        found, wanted = read(read_text(path)), read(clean[node])
        assert (found.counters, found.config) == (wanted.counters, wanted.config)
        assert max(wanted.counters.values()) > 1000


def test_aliases_even_if_they_are_other_ports_names(verified, pilot, sound):
    ports = list(pilot.switches["leaf1"].ports)
    aliases = dict(zip(ports, [*ports[1:], "Eth1/6"], strict=True))
    real = configured(
        pilot, "leaf1", {f"PORT/{port}/alias": alias for port, alias in aliases.items()}
    )
    dropped = Counter({("leaf1", "Ethernet4", "Drop/pkts", 3): 1})
    sides = [texts(real, values) for values in (sound + dropped, Counter())]
    for side in sides:
        side["leaf1"] = re.sub(r"(?m)^ *(Ethernet\d+)", lambda m: aliases[m[1]], side["leaf1"])
    assert "1 at leaf1:Ethernet4 (egress)" in verified(*sides, fabric=real)["said"]


def test_another_table_of_the_same_shape_is_not_mistaken_for_drops(pilot, sound):
    text = texts(pilot, sound)["leaf1"]
    wanted = read_switch(text, "leaf1", "").counters
    found = read_switch(text.replace("Ingress headroom per PG:\n", ""), "leaf1", "").counters
    assert found == {key: value for key, value in wanted.items() if key.name != "headroom_peak"}


def test_json_output():
    ports = {"Ethernet0": {"RX_OK": "1,200", "RX_DRP": "N/A", "RX_BPS": "3.00 KB/s"}}
    queues = {"Ethernet0": {"UC3": {"totalpacket": "7", "droppacket": "2"}, "time": "x"}}
    text = "\n".join(json.dumps(each, indent=4) for each in (ports, queues))
    assert {(k.name, k.number): n for k, n in read_switch(text, "", "").counters.items()} == {
        ("RX_OK", 0): 1200,
        ("RX_DRP", 0): None,
        ("Counter/pkts", 3): 7,
        ("Drop/pkts", 3): 2,
    }


FOLDER = "/sys/class/infiniband/mlx5_0/ports/1/hw_counters"


@pytest.mark.parametrize(
    "text",
    [
        "link mlx5_0/1 out_of_buffer 9 out_of_sequence 12 packet_seq_err 0 ",
        "link mlx5_0/1\n    out_of_sequence 12\n    packet_seq_err 0\n",
        "link mlx5_0/1 out_of_sequence\n12 packet_seq_err 0\nlink mlx5_0/1 cntn 4 packet_seq_err 5",
        '[{"ifname":"mlx5_0","port":1,"out_of_sequence":12,"packet_seq_err":0}]',
        f"{FOLDER}/out_of_sequence:12\n{FOLDER}/packet_seq_err:0\n",
        f"root@gpu1:{FOLDER}# grep . *\nout_of_sequence:12\npacket_seq_err:0\n",
        f"==> {FOLDER}/out_of_sequence <==\n12\n\n==> {FOLDER}/packet_seq_err <==\n0\n",
        f"$ cat {FOLDER}/out_of_sequence\n12\n$ cat {FOLDER}/packet_seq_err\n0\n",
        "gpu1: link mlx5_0/1\ngpu1:  out_of_sequence 12\ngpu1:  packet_seq_err 0",
    ],
)
def test_a_hosts_counters_however_they_were_printed(text):
    wanted = {Key("out_of_sequence", "mlx5_0/1"): 12, Key("packet_seq_err", "mlx5_0/1"): 0}
    assert read_host(text, "gpu1").counters == wanted


def test_ethtool_for_two_interfaces():
    block = "NIC statistics:\n     rx_prio3_pause: {}\n     rx_prio3_pause_duration: 99\n"
    named = f"$ ethtool -S ens1\n{block.format(1)}$ ethtool -S ens2\n{block.format(2)}"
    for text in (named, block.format(1) + block.format(2)):
        assert list(read_host(text, "gpu1").counters.values()) == [1, 2]


def test_a_session_that_breaks_off_is_tried_once_more_and_then_missing(pilot):
    tries = Counter()

    @contextmanager
    def login(node):
        tries[node] += 1
        if node == "host2" or tries[node] == 1:
            raise EOFError
        yield lambda _: "link rxe0/1 rcvd_seq_err 4"

    found = from_devices(pilot, ["host1", "host2"], login)
    assert (list(found.readings), list(found.missing)) == (["host1"], ["host2"])
    assert tries == {"host1": 2, "host2": 2}
    with pytest.raises(LabError, match="host2 stopped answering"):
        from_devices(pilot, ["host2"], login)
