"""Weaknesses planted in a copy of the pilot. None shows under any one flow or fault alone."""

from tests.support import edit_config, edit_text


def small_headroom_pool(folder):
    """leaf1's shared headroom covers three ports, so four must be paused at the same moment."""
    edit_config(folder, "leaf1", {"BUFFER_POOL/ingress_lossless_pool/xoff": "110000"})


def wrong_standby_spine(folder):
    """Static routes keep traffic off spine2, whose CoS map is wrong, until a link fails."""
    edit_config(folder, "leaf1", {("STATIC_ROUTE", "10.1.2.0/24"): {"nexthop": "10.192.0.0"}})
    edit_config(folder, "leaf2", {("STATIC_ROUTE", "10.1.1.0/24"): {"nexthop": "10.192.0.4"}})
    edit_config(folder, "spine2", {"DSCP_TO_TC_MAP/ROCE/26": "0"})


def impatient_nic(folder):
    """host7 gives up after 8 ms, which only a long pause on its path outlasts."""
    patient = "    retry_count: 7\n"
    impatient = "  host7: {ack_timeout: 11, retry_count: 0}\n"
    edit_text(folder / "twin.yml", patient, patient + impatient)


# The weakness, and the cause that the hunt must name.
PLANTED = [
    (small_headroom_pool, ("leaf1", "BUFFER_POOL")),
    (wrong_standby_spine, ("spine2", "DSCP_TO_TC_MAP")),
    (impatient_nic, ("host7", "nic")),
]
