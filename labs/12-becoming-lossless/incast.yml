# The leaf-pair sheet's incast: as the hosts are set, and then with only PFC to slow them down.
format: 1
traffic:
  - incast: {senders: [host2, host3], receiver: host1, size: 4MB}
  - incast: {senders: [host2, host3], receiver: host1, size: 10MB, dcqcn: false, at: 5ms}
checks: [completes]
