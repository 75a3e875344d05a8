"""twin.yml: the intent, the hosts' settings, and facts that switch configs cannot hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from ipaddress import IPv4Interface
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from twin.fabric.chip import CHIPS
from twin.fabric.host import DCQCN, NicSettings
from twin.fabric.model import Intent
from twin.formats.schema import Bytes, Speed, Strict, Time, explain

Dscp = Annotated[int, Field(ge=0, le=63)]
Priority = Annotated[int, Field(ge=0, le=7)]


class RoceSection(Strict):
    dscp: Dscp = Intent.dscp
    priority: Priority = Intent.priority
    cnp_dscp: Dscp = Intent.cnp_dscp


class HostSection(Strict):
    trust: Literal["dscp", "pcp"] | None = None
    pfc: list[Priority] | None = None
    tos: Annotated[int, Field(ge=0, le=255)] | None = None
    mtu: Annotated[int, Field(ge=576, le=9978)] | None = None
    dscp2prio: dict[Dscp, Priority] | None = None
    pcp: Priority | None = None
    dcqcn: Literal["connectx", "paper", "off"] | None = None
    cnp_dscp: Dscp | None = None
    ack_timeout: Annotated[int, Field(ge=0, le=31)] | None = None
    retry_count: Annotated[int, Field(ge=0, le=7)] | None = None
    ack_every: Annotated[int, Field(ge=1, le=4096)] | None = None
    rx_buffer: Bytes | None = None
    rx_rate: Speed | None = None
    address: IPv4Interface | None = None

    @field_validator("dcqcn", mode="before")
    @classmethod
    def _switch(cls, value: object) -> object:
        words = {
            "true": "connectx",
            "yes": "connectx",
            "on": "connectx",
            "false": "off",
            "no": "off",
        }
        return words.get(str(value).lower(), value)

    @field_validator("pfc")
    @classmethod
    def _not_a_mask(cls, value: list[int] | None) -> list[int] | None:
        if value and len(value) == 8 and set(value) <= {0, 1}:
            wanted = [priority for priority, bit in enumerate(value) if bit]
            raise ValueError(f"this is mlnx_qos's mask. List the priorities instead: {wanted}")
        return value

    def over(self, base: NicSettings) -> NicSettings:
        """`base`, with whatever this section sets."""
        given: dict[str, Any] = self.model_dump(exclude_none=True, exclude={"address"})
        if "pfc" in given:
            given["pfc"] = frozenset(given["pfc"])
        if "dcqcn" in given:
            given["dcqcn"] = DCQCN.get(given["dcqcn"])
        if "rx_rate" in given:
            given["rx_mbps"] = given.pop("rx_rate")
        return replace(base, **given)


class SwitchSection(Strict):
    chip: str | None = None
    cell: Annotated[int, Field(ge=16, le=16384)] | None = None
    memory: Bytes | None = None
    ports: Annotated[int, Field(ge=1, le=1024)] | None = None
    pg_lookup: str | None = None

    @field_validator("chip")
    @classmethod
    def _known(cls, value: str | None) -> str | None:
        if value is not None and value not in CHIPS:
            raise ValueError(
                f"unknown chip {value!r}. Set `cell`, or choose from {', '.join(CHIPS)}"
            )
        return value


class TimingSection(Strict):
    detection: Time | None = None
    convergence: Time | None = None
    stall: Time | None = None
    pause_reaction: Annotated[float, Field(ge=0, le=1000)] | None = None


class ManagementSection(Strict):
    jump: IPv4Interface | None = None


class Settings(Strict):
    format: int = 1
    roce: RoceSection = RoceSection()
    hosts: dict[str, HostSection] = Field(default_factory=dict)
    switches: dict[str, SwitchSection] = Field(default_factory=dict)
    timing: TimingSection = TimingSection()
    management: ManagementSection = ManagementSection()


def change_nic(base: NicSettings, changes: Mapping[str, object], where: str) -> NicSettings:
    """Apply settings written as they are in twin.yml."""
    try:
        return HostSection.model_validate(dict(changes)).over(base)
    except ValidationError as error:
        raise explain(error, HostSection, lambda keys: f"{where}: {keys[0]}") from None
