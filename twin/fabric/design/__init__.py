"""Making switch configs: QoS templates, and plans for addresses and BGP."""
