"""The engine on real interfaces, among real switch software and real hosts."""
