"""Writing the change pack: the files, scripts and runbook of a rehearsed rollout."""

from chaos.rehearsal.pack.folder import MANIFEST, Pack, read_manifest, withdraw

__all__ = ["MANIFEST", "Pack", "read_manifest", "withdraw"]
