"""`model` in twin.yml, from the file to the verdict."""

import pytest

import twin
from chaos import checks, faults, traffic
from chaos.checks.audited import audited
from chaos.rehearsal.pack import host_scripts
from tests.mutants.places import edit_yaml, mlnx_qos
from tests.support import lab_of, one_switch, with_nics
from twin.audit import audit
from twin.audit.assumptions import assumptions
from twin.errors import InputError

WRITE = traffic.Write("host1", "host2", 1000)


@pytest.fixture
def load(folder):
    def loaded(hosts, **sections):
        edit_yaml(folder / "twin.yml", lambda data: data.update(sections, hosts=hosts))
        return twin.load(folder)

    return loaded


def judged(fabric, check, *items):
    return lab_of(fabric).run(*items).judge(check)[0]


def test_each_result_says_what_backs_its_nics(load):
    fabric = load({"host1": {"model": "Thor"}})
    thor, connectx = (text for text in assumptions(fabric) if text.startswith("NICs are"))
    assert "Thor, which no measurement backs" in thor
    assert "ConnectX" in connectx
    assert "backed by published measurements" in connectx
    assert (fabric.nic("host1").settings.priority(48), audited(fabric)[0].verdict) == (7, "pass")


def test_an_e810_needs_a_dscp_map_and_starts_without_dcqcn(load):
    fabric = load({"host1": {"model": "e810"}})
    own = fabric.nic("host1").settings
    assert [own.priority(tos >> 2) for tos in (0, 8, 24, 16)] == [0, 2, 4, 6]
    assert own.dcqcn is None
    assert {f.device for f in audit(fabric) if f.severity == "error"} == {"host1"}
    mapped = load({"host1": {"model": "e810", "dscp2prio": {26: 3}, "dcqcn": True}})
    assert audited(mapped)[0].verdict == "pass"


def test_keys_and_pastes_outrank_a_model_from_any_section(load):
    wide = {"dcqcn": True, "adaptive_retransmission": True, "mlnx_qos": mlnx_qos()}
    own = load({"defaults": wide, "host1": {"model": "e810"}}).nic("host1").settings
    assert (own.model, own.priority(26), own.adaptive_retransmission) == ("e810", 3, True)
    assert own.dcqcn
    assert not own.conflicts


def test_the_narrowest_model_leaves_nothing_of_a_wider_one(load):
    fabric = load({"defaults": {"model": "e810"}, "host1": {"model": "connectx"}})
    assert fabric.nic("host1").settings == one_switch().nic("host1").settings


@pytest.mark.parametrize("model", ["Pollara", "Spectrum-X"])
def test_a_nic_with_its_own_transport_is_unproven_by_name(load, model):
    hosts = {"host2": {"model": model}}
    fabric = load(hosts)
    for result in (audited(fabric)[0], judged(fabric, checks.Completes(), WRITE)):
        assert result.verdict == "unproven"
        assert model in result.summary
    assert judged(fabric, checks.Completes(), traffic.Write("host3", "host4", 1)).verdict == "pass"
    accepted = load(hosts, accept=[{"setting": "model", "reason": "It runs DCQCN"}])
    assert audited(accepted)[0].verdict == "pass"


def test_an_unknown_model_is_refused(load):
    with pytest.raises(InputError, match=r"host1.model.*connectx, thor, e810"):
        load({"host1": {"model": "cx7"}})


@pytest.mark.parametrize(("model", "verdict"), [("connectx", "pass"), ("thor", "fail")])
def test_only_connectx_resends_a_lost_last_packet_at_once(model, verdict):
    fabric = with_nics(one_switch(), "*", model=model)
    loss = faults.SilentLoss("host1", "leaf1", duration="100us")
    assert judged(fabric, checks.Completes(max_stall="3ms"), WRITE, loss).verdict == verdict


def test_resends_that_only_a_pause_caused_name_adaptive_retransmission():
    storm = faults.PauseStorm("host2", duration="5ms")
    items = checks.NoResends(), traffic.Write("host1", "host2", 1000, at="10us"), storm
    assert [f.key for f in judged(one_switch(), *items).findings] == ["adaptive_retransmission"]
    fixed = with_nics(one_switch(), "*", adaptive_retransmission=False)
    assert judged(fixed, *items).verdict == "pass"


@pytest.mark.parametrize(
    ("model", "down_for", "said"),
    [("connectx", "1s", True), ("connectx", "4s", False), ("thor", "1s", False)],
)
def test_giving_up_mentions_the_measured_time_only_if_it_would_do(model, down_for, said):
    fabric = with_nics(one_switch(), "*", model=model, ack_timeout=14)
    flap = faults.LinkFlap("host2", "leaf1", down_for=down_for)
    result = judged(fabric, checks.Completes(), WRITE, flap)
    assert (result.verdict, "keep trying for 3.76 s" in result.summary) == ("fail", said)


def test_no_longer_wait_is_mentioned_for_a_link_that_stays_down():
    result = judged(one_switch(), checks.Completes(), WRITE, faults.LinkDown("host2"))
    assert result.summary.endswith("ended with status 12")


@pytest.mark.parametrize(("model", "said"), [("connectx", True), ("thor", False)])
def test_the_audit_mentions_the_measured_time_too(pilot, model, said):
    (found,) = audit(with_nics(pilot, "host1", model=model, ack_timeout=8))
    assert (found.severity, "keep trying for 3.76 s" in found.message) == ("error", said)


def test_a_rollout_gives_no_mlnx_qos_command_to_another_vendors_nic(pilot):
    old = with_nics(pilot, "host1", model="thor")
    new = with_nics(old, "host1", pfc=[3, 4])
    script = host_scripts.script(old.nic("host1"), new.nic("host1"), back=False)
    assert "mlnx_qos" not in script
    assert "By hand, set pfc with the tools for Thor" in script
