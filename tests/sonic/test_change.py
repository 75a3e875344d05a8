import pytest

import twin
from tests.support import PILOT
from twin.errors import InputError
from twin.sonic.change import applied, change
from twin.sonic.config import Config, copy_tables
from twin.sonic.patch_rules import Updater
from twin.sonic.switch import config_of

LISTED, UNLISTED = "Arista-7260CX3-C64", "DellEMC-Z9332f-O32"
PROFILE = "BUFFER_PROFILE/pg_lossless_100000_5m_profile"
ECN = {"WRED_PROFILE/ROCE_ECN/green_min_threshold": "300000"}
BROKEN = {"QUEUE/Ethernet0|0/scheduler": "gone"}
POOL = {"BUFFER_POOL/egress_lossless_pool/size": "30000000"}
LEAF = config_of(twin.load(PILOT).switches["leaf1"]).tables


def edited(tables, edits):
    tables = copy_tables(tables)
    for path, value in edits.items():
        *parents, last = path.split("/")
        place = tables
        for name in parents:
            place = place[name]
        if value is None:
            del place[last]
        else:
            place[last] = value
    return tables


@pytest.mark.parametrize(
    ("edits", "release", "sku", "method"),
    [
        (ECN, "202211", UNLISTED, "patch"),
        (ECN, "202411", LISTED, "command"),
        (ECN, "202505", LISTED, "patch"),
        (ECN, "202505", UNLISTED, "command"),
        (ECN, "202605", UNLISTED, "patch"),
        (ECN, None, LISTED, "command"),
        ({"WRED_PROFILE/ROCE_ECN/ecn": "ecn_green"}, "202505", LISTED, "reload"),
        ({f"{PROFILE}/xoff": "99328"}, None, LISTED, "patch"),
        ({f"{PROFILE}/xoff": "99328"}, "202605", "Force10-S6000", "reload"),
        ({f"{PROFILE}/dynamic_th": "-1"}, "202605", UNLISTED, "command"),
        ({"PFC_WD/Ethernet0/detection_time": "400"}, "202411", LISTED, "patch"),
        ({"PFC_WD/Ethernet0/detection_time": "400"}, "202411", UNLISTED, "command"),
        ({"PFC_WD/Ethernet0/action": "alert"}, "202411", LISTED, "command"),
        ({"PFC_WD": None}, "202411", LISTED, "patch"),
        ({"PFC_WD": None}, "202411", UNLISTED, "reload"),
        ({"PORT/Ethernet0/lanes": "101,102,103,104"}, "202411", LISTED, "reload"),
    ],
)
def test_the_gentlest_method_that_the_switch_takes_is_chosen(edits, release, sku, method):
    after = edited(LEAF, edits)
    step = change(LEAF, after, Updater(release, sku))
    assert (step.method, applied(Config(LEAF), step)) == (method, after)


def test_a_patch_does_what_it_may_and_commands_do_the_rest():
    before = edited(LEAF, {"PFC_WD": None, "SCHEDULER/roce/weight": "7"})
    lines = change(before, LEAF, Updater("202605", LISTED)).lines("p.json")
    start = "sudo pfcwd start --action drop --restoration-time 200"
    assert lines == [
        "sudo config apply-patch p.json",
        f"{start} Ethernet0 Ethernet4 Ethernet8 Ethernet12 200",
        f"{start} Ethernet16 Ethernet20 600",
        "sudo pfcwd interval 200",
    ]


def test_pfcwd_is_not_asked_to_start_on_a_port_that_it_would_skip():
    after = edited(LEAF, {"PORT_QOS_MAP/Ethernet0/pfc_enable": None})
    assert change(edited(after, {"PFC_WD": None}), after, Updater("202605")).method == "reload"


def test_ecnconfig_never_has_the_minimum_above_the_maximum():
    row = "WRED_PROFILE/ROCE_ECN/green"
    low = edited(LEAF, {f"{row}_min_threshold": "1000", f"{row}_max_threshold": "2000"})
    options = [
        [line.split()[4] for line in change(*ends, Updater("202411")).commands]
        for ends in ((LEAF, low), (low, LEAF))
    ]
    assert options == [["-gmin", "-gmax"], ["-gmax", "-gmin"]]


def test_a_threshold_that_is_no_number_is_replaced_without_ecnconfig():
    unreadable = edited(LEAF, {"WRED_PROFILE/ROCE_ECN/green_min_threshold": "None"})
    assert change(unreadable, LEAF, Updater("202411")).method == "reload"


def test_an_old_fault_is_got_round_and_a_new_one_is_not():
    updater, broken = Updater("202605", LISTED), edited(LEAF, BROKEN)
    heavier = edited(broken, {"SCHEDULER/roce/weight": "50"})
    with pytest.raises(InputError, match="gone does not exist"):
        updater.check(broken, heavier)
    ignoring = ["sudo config replace --ignore-path '/QUEUE/Ethernet0|0' f"]
    older = change(broken, heavier, Updater("202311", LISTED))
    assert older.lines("f") == [ignoring[0].replace("replace", "apply-patch")]
    assert change(broken, heavier, updater).lines("f") == ignoring
    assert change(LEAF, broken, updater, back=True).lines("f") == ignoring
    reload = change(broken, edited(broken, POOL), updater)
    assert (reload.obstacle, reload.lines("f")[-1]) == ("", "sudo config reload -y")
    assert "gone does not exist" in change(LEAF, broken, updater).obstacle
    assert change(LEAF, broken, Updater("202411")).lines("f") == ["sudo config reload -y f"]
