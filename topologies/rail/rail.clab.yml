name: rail
mgmt:
  network: roce-twin-oobm
  ipv4-subnet: 172.30.0.0/16
  ipv4-range: 172.30.128.0/17
topology:
  kinds:
    sonic-vs:
      image: docker-sonic-vs:latest
    linux:
      image: alpine:3
  nodes:
    leaf1:
      kind: sonic-vs
      labels:
        roce-twin.role: leaf
      binds:
        - configs/leaf1/config_db.json:/var/sonic/config_db.json:ro
      mgmt-ipv4: 172.30.0.11
    leaf2:
      kind: sonic-vs
      labels:
        roce-twin.role: leaf
      binds:
        - configs/leaf2/config_db.json:/var/sonic/config_db.json:ro
      mgmt-ipv4: 172.30.0.12
    leaf3:
      kind: sonic-vs
      labels:
        roce-twin.role: leaf
      binds:
        - configs/leaf3/config_db.json:/var/sonic/config_db.json:ro
      mgmt-ipv4: 172.30.0.13
    leaf4:
      kind: sonic-vs
      labels:
        roce-twin.role: leaf
      binds:
        - configs/leaf4/config_db.json:/var/sonic/config_db.json:ro
      mgmt-ipv4: 172.30.0.14
    spine1:
      kind: sonic-vs
      labels:
        roce-twin.role: spine
      binds:
        - configs/spine1/config_db.json:/var/sonic/config_db.json:ro
      mgmt-ipv4: 172.30.0.15
    spine2:
      kind: sonic-vs
      labels:
        roce-twin.role: spine
      binds:
        - configs/spine2/config_db.json:/var/sonic/config_db.json:ro
      mgmt-ipv4: 172.30.0.16
    host1:
      kind: linux
      exec:
        - ip link set eth1 mtu 9000
        - ip addr add 10.1.1.2/24 dev eth1
        - ip route append 10.0.0.0/8 via 10.1.1.1 dev eth1
        - ip link set eth2 mtu 9000
        - ip addr add 10.1.2.2/24 dev eth2
        - ip route append 10.0.0.0/8 via 10.1.2.1 dev eth2
        - ip link set eth3 mtu 9000
        - ip addr add 10.1.3.2/24 dev eth3
        - ip route append 10.0.0.0/8 via 10.1.3.1 dev eth3
        - ip link set eth4 mtu 9000
        - ip addr add 10.1.4.2/24 dev eth4
        - ip route append 10.0.0.0/8 via 10.1.4.1 dev eth4
    host2:
      kind: linux
      exec:
        - ip link set eth1 mtu 9000
        - ip addr add 10.1.1.3/24 dev eth1
        - ip route append 10.0.0.0/8 via 10.1.1.1 dev eth1
        - ip link set eth2 mtu 9000
        - ip addr add 10.1.2.3/24 dev eth2
        - ip route append 10.0.0.0/8 via 10.1.2.1 dev eth2
        - ip link set eth3 mtu 9000
        - ip addr add 10.1.3.3/24 dev eth3
        - ip route append 10.0.0.0/8 via 10.1.3.1 dev eth3
        - ip link set eth4 mtu 9000
        - ip addr add 10.1.4.3/24 dev eth4
        - ip route append 10.0.0.0/8 via 10.1.4.1 dev eth4
    host3:
      kind: linux
      exec:
        - ip link set eth1 mtu 9000
        - ip addr add 10.1.1.4/24 dev eth1
        - ip route append 10.0.0.0/8 via 10.1.1.1 dev eth1
        - ip link set eth2 mtu 9000
        - ip addr add 10.1.2.4/24 dev eth2
        - ip route append 10.0.0.0/8 via 10.1.2.1 dev eth2
        - ip link set eth3 mtu 9000
        - ip addr add 10.1.3.4/24 dev eth3
        - ip route append 10.0.0.0/8 via 10.1.3.1 dev eth3
        - ip link set eth4 mtu 9000
        - ip addr add 10.1.4.4/24 dev eth4
        - ip route append 10.0.0.0/8 via 10.1.4.1 dev eth4
    host4:
      kind: linux
      exec:
        - ip link set eth1 mtu 9000
        - ip addr add 10.1.1.5/24 dev eth1
        - ip route append 10.0.0.0/8 via 10.1.1.1 dev eth1
        - ip link set eth2 mtu 9000
        - ip addr add 10.1.2.5/24 dev eth2
        - ip route append 10.0.0.0/8 via 10.1.2.1 dev eth2
        - ip link set eth3 mtu 9000
        - ip addr add 10.1.3.5/24 dev eth3
        - ip route append 10.0.0.0/8 via 10.1.3.1 dev eth3
        - ip link set eth4 mtu 9000
        - ip addr add 10.1.4.5/24 dev eth4
        - ip route append 10.0.0.0/8 via 10.1.4.1 dev eth4
  links:
    - endpoints: [leaf1:eth1, host1:eth1]
    - endpoints: [leaf1:eth2, host2:eth1]
    - endpoints: [leaf1:eth3, host3:eth1]
    - endpoints: [leaf1:eth4, host4:eth1]
    - endpoints: [leaf1:eth5, spine1:eth1]
    - endpoints: [leaf1:eth6, spine2:eth1]
    - endpoints: [leaf2:eth1, host1:eth2]
    - endpoints: [leaf2:eth2, host2:eth2]
    - endpoints: [leaf2:eth3, host3:eth2]
    - endpoints: [leaf2:eth4, host4:eth2]
    - endpoints: [leaf2:eth5, spine1:eth2]
    - endpoints: [leaf2:eth6, spine2:eth2]
    - endpoints: [leaf3:eth1, host1:eth3]
    - endpoints: [leaf3:eth2, host2:eth3]
    - endpoints: [leaf3:eth3, host3:eth3]
    - endpoints: [leaf3:eth4, host4:eth3]
    - endpoints: [leaf3:eth5, spine1:eth3]
    - endpoints: [leaf3:eth6, spine2:eth3]
    - endpoints: [leaf4:eth1, host1:eth4]
    - endpoints: [leaf4:eth2, host2:eth4]
    - endpoints: [leaf4:eth3, host3:eth4]
    - endpoints: [leaf4:eth4, host4:eth4]
    - endpoints: [leaf4:eth5, spine1:eth4]
    - endpoints: [leaf4:eth6, spine2:eth4]
