"""containerlab topology files: the nodes, links and management network. Nothing in one is run."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

from twin import units
from twin.errors import InputError, unknown
from twin.fabric.model import ROLE_LABEL
from twin.files import limits
from twin.files.text import read_text
from twin.files.yaml_file import YamlFile

DEFAULT_SUBNET = "172.20.20.0/24"
_TOP_KEYS = ("name", "prefix", "mgmt", "settings", "topology", "debug")
_TOPOLOGY_KEYS = ("defaults", "kinds", "groups", "nodes", "links")
_LINK_KEYS = ("endpoints", "type", "vars", "labels", "mtu", "ipv4", "ipv6")
_NODE_KEYS = [
    "aliases",
    "auto-remove",
    "binds",
    "cap-add",
    "certificate",
    "cgroup-parent",
    "cgroupns-mode",
    "cmd",
    "components",
    "config",
    "cpu",
    "cpu-set",
    "credentials",
    "devices",
    "dns",
    "enforce-startup-config",
    "entrypoint",
    "env",
    "env-files",
    "exec",
    "extras",
    "group",
    "healthcheck",
    "hostname",
    "image",
    "image-pull-policy",
    "kind",
    "labels",
    "license",
    "link-apply-mode",
    "memory",
    "mgmt-ipv4",
    "mgmt-ipv6",
    "network-mode",
    "pid-mode",
    "ports",
    "position",
    "privileged",
    "restart-policy",
    "runtime",
    "security-opts",
    "shm-size",
    "stages",
    "startup-config",
    "startup-delay",
    "suppress-startup-config",
    "sysctls",
    "tmpfs",
    "type",
    "user",
    "volumes",
]
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.|-]{0,62}")
_VARIABLE = re.compile(r"\$\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?:(:?[-=+])([^}\n]*))?\}")
_GO_TEMPLATE = re.compile(r"^[^#\n]*\{\{", re.M)
Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    image: str
    group: str
    role: str
    description: str
    on_management_network: bool
    mgmt_ipv4: IPv4Address | None
    startup: Path | None
    """Its startup-config."""
    binds: tuple[tuple[Path, str], ...]
    """Each file or folder that it is given, and the place in the container."""
    commands: tuple[str, ...]
    """What containerlab would run in it."""
    sysctls: Mapping[str, str]


@dataclass(frozen=True)
class Cable:
    keys: Keys
    ends: tuple[tuple[str, str], ...]
    length_m: float | None


@dataclass(frozen=True)
class Topology:
    file: YamlFile
    name: str
    subnet: IPv4Network | None
    """The management network, if the file describes one."""
    nodes: Mapping[str, Node]
    cables: tuple[Cable, ...]
    assumptions: tuple[str, ...]


def find_topology(path: Path) -> Path:
    """The topology file that a path means: itself, or the only one in that folder."""
    if not path.is_dir():
        if not path.exists():
            raise InputError(str(path), "no such file or folder", "Make a fabric with `twin new`.")
        if path.name == "twin.yml":
            raise InputError(str(path), "it is not a topology", f"Give its folder, {path.parent}.")
        if path.suffix.lower() == ".json" and '"topology"' not in read_text(path):
            fix = "Give a fabric's folder, which `twin import` makes from saved configs."
            raise InputError(str(path), "it is not a topology", fix)
        return path
    found = sorted([*path.glob("*.clab.yml"), *path.glob("*.clab.yaml")])
    found = found or sorted(path.glob("*.clab.gotmpl"))
    if len(found) != 1:
        problem = f"it holds {len(found) or 'no'} *.clab.yml files"
        fix = "Name the one you mean." if found else "Name a topology file, or run `twin new`."
        raise InputError(str(path), problem, fix)
    return found[0]


def _fixed_address(value: object) -> IPv4Address | None:
    with suppress(ValueError):
        return IPv4Address(str(value)) if value else None
    return None


def _commands(node: Mapping[str, Any]) -> tuple[str, ...]:
    """`exec`, `entrypoint` and `cmd`, and the commands of `stages`."""
    found = [*node["exec"], " ".join(str(node.get(key) or "") for key in ("entrypoint", "cmd"))]
    stages = node.get("stages")
    for stage in stages.values() if isinstance(stages, dict) else ():
        steps = stage.get("exec") if isinstance(stage, dict) else None
        for step in steps if isinstance(steps, list) else ():
            found.append(str(step.get("command", "") if isinstance(step, dict) else step))
    return tuple(filter(None, map(str.strip, found)))


class _Reader:
    def __init__(self, path: Path) -> None:
        self.assumptions: list[str] = []
        self.file = YamlFile(path, lambda text: self.substitute(path, text))

    def substitute(self, path: Path, text: str) -> str:
        """Fill in $VARIABLES from the environment. As in containerlab, unset ones stay."""
        if template := _GO_TEMPLATE.search(text):
            line = text.count("\n", 0, template.end()) + 1
            raise InputError(
                f"{path}:{line}",
                "this is a Go template, which only containerlab can render",
                f"Run `sudo containerlab deploy --dry-run -t {shlex.quote(str(path))} "
                "--export-rendered rendered.clab.yml`, and name that file.",
            )

        def value(match: re.Match[str]) -> str:
            name, operator, word = match[1] or match[2], match[3] or "", match[4] or ""
            if not name:
                return "$"
            found = os.environ.get(name)
            present = bool(found) if operator.startswith(":") else found is not None
            if operator.endswith("+"):
                return word if present else ""
            if operator and not present:
                return word
            return match[0] if found is None else found

        return _VARIABLE.sub(value, text)

    def error(self, keys: Keys, problem: str, fix: str) -> InputError:
        return InputError(self.file.place(keys), problem, fix)

    def mapping(self, value: Any, keys: Keys, allowed: Any = None) -> dict[str, Any]:
        if not isinstance(value, dict | None):
            raise self.error(keys, "this is not a mapping", "Write `key: value` lines here.")
        found = {str(key): item for key, item in (value or {}).items()}
        for key in found:
            if allowed is not None and key not in allowed:
                raise unknown(self.file.place((*keys, key)), "key", key, allowed)
        return found

    def sequence(self, value: Any, keys: Keys) -> list[Any]:
        if not isinstance(value, list | None):
            raise self.error(keys, "this is not a list", "Begin each item with `- `.")
        return value or []

    def inherited(self, topology: dict[str, Any], name: str, own: Any) -> dict[str, Any]:
        """A node's settings: its own over its group's, its kind's and the defaults."""

        def layer(section: str, key: object) -> dict[str, Any]:
            named = self.mapping(topology.get(section), ("topology", section))
            return self.mapping(named.get(str(key)), ("topology", section, str(key)), _NODE_KEYS)

        keys = ("topology", "nodes", name)
        node = self.mapping(own, keys, _NODE_KEYS)
        defaults = self.mapping(topology.get("defaults"), ("topology", "defaults"), _NODE_KEYS)
        group = layer("groups", node.get("group", defaults.get("group")))
        kind = layer("kinds", (defaults | group | node).get("kind"))
        layers = (defaults, kind, group, node)
        merged = defaults | kind | group | node
        for key in ("binds", "exec"):
            merged[key] = [
                str(x) for at in layers for x in self.sequence(at.get(key), (*keys, key))
            ]
        for key in ("labels", "sysctls"):
            given = [self.mapping(at.get(key), (*keys, key)) for at in layers]
            merged[key] = {name: str(value) for at in given for name, value in at.items()}
        return merged

    def file_for(self, name: str, written: object) -> Path:
        text = str(written).strip().replace("__clabNodeName__", name)
        # A config may be written in the topology itself. That is not a path, and is not read.
        return self.file.path.parent / ("startup-config" if "\n" in text else text)

    def node(self, topology: dict[str, Any], name: str, own: Any) -> Node:
        keys = ("topology", "nodes", name)
        if not _NAME.fullmatch(name):
            raise self.error(keys, f"{name!r} cannot name a node", "Use letters, digits and - _ .")
        node = self.inherited(topology, name, own)
        return Node(
            name,
            str(node.get("kind", "")),
            str(node.get("image", "")),
            str(node.get("group", "")),
            node["labels"].get(ROLE_LABEL, ""),
            node["labels"].get("description", ""),
            node.get("network-mode") in (None, "bridge"),
            _fixed_address(node.get("mgmt-ipv4")),
            self.file_for(name, startup) if (startup := node.get("startup-config")) else None,
            tuple(
                (self.file_for(name, source), target.strip().rstrip("/"))
                for source, target, *_ in (f"{bind}:".split(":") for bind in node["binds"])
            ),
            _commands(node),
            node["sysctls"],
        )

    def end(self, value: Any, keys: Keys, nodes: Mapping[str, Node]) -> tuple[str, str]:
        if isinstance(value, dict):
            node, interface = str(value.get("node", "")), str(value.get("interface", ""))
        else:
            node, _, interface = str(value).partition(":")
        if not node or not re.fullmatch(r"[\w./-]+", interface):
            raise self.error(keys, f"{value!r} is not an endpoint", "Write it like leaf1:eth1.")
        if node not in nodes and node not in ("host", "mgmt-net", "macvlan"):
            raise unknown(self.file.place(keys), "node", node, nodes)
        return node, interface

    def cable(self, value: Any, index: int, nodes: Mapping[str, Node]) -> Cable:
        keys: Keys = ("topology", "links", index)
        link = self.mapping(value, keys)
        if "endpoint" in link:
            return Cable(keys, (self.end(link["endpoint"], keys, nodes),), None)
        ends = self.sequence(self.mapping(link, keys, _LINK_KEYS).get("endpoints"), keys)
        if len(ends) != 2:
            raise self.error(keys, "a link needs two endpoints", "Write [leaf1:eth1, host1:eth1].")
        length = self.mapping(link.get("vars"), (*keys, "vars")).get("cable")
        try:
            metres = None if length is None else units.length_m(length, "")
        except InputError as error:
            raise error.within(self.file.place((*keys, "vars", "cable"))) from None
        return Cable(keys, tuple(self.end(end, keys, nodes) for end in ends), metres)

    def subnet(self, top: dict[str, Any]) -> IPv4Network | None:
        if "mgmt" not in top:
            return None
        text = str(self.mapping(top["mgmt"], ("mgmt",)).get("ipv4-subnet", DEFAULT_SUBNET))
        if text == "auto" or "$" in text:
            self.assumptions.append(f"the management subnet, {text}, is that of the switches' eth0")
            return None
        try:
            return IPv4Network(text, strict=False)
        except ValueError:
            keys = ("mgmt", "ipv4-subnet")
            raise self.error(keys, f"{text!r} is not a subnet", "Write 172.20.20.0/24.") from None


def read_topology(path: Path) -> Topology:
    reader = _Reader(find_topology(path))
    top = reader.mapping(reader.file.data, (), _TOP_KEYS)
    topology = reader.mapping(top.get("topology"), ("topology",), _TOPOLOGY_KEYS)
    listed = reader.mapping(topology.get("nodes"), ("topology", "nodes"))
    if not listed:
        raise reader.error(("topology",), "there are no nodes", "List them under topology.nodes.")
    links = reader.sequence(topology.get("links"), ("topology", "links"))
    for kind, size, most in (
        ("nodes", len(listed), limits.NODES),
        ("links", len(links), limits.LINKS),
    ):
        if size > most:
            raise reader.error(
                ("topology", kind), f"there are more than {most:,}", "Split the fabric."
            )
    nodes = {name: reader.node(topology, name, own) for name, own in listed.items()}
    cables = tuple(reader.cable(link, index, nodes) for index, link in enumerate(links))
    name = str(top.get("name") or reader.file.path.name.partition(".")[0])
    return Topology(reader.file, name, reader.subnet(top), nodes, cables, tuple(reader.assumptions))
