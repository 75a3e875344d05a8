"""The stand-in NIC of a scapy host: its settings and counters, where a ConnectX has them."""
