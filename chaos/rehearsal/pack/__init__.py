"""Writing the change pack: the files, scripts and runbook of a rehearsed rollout."""

from chaos.rehearsal.pack.folder import MANIFEST, Pack, read_manifest

__all__ = ["MANIFEST", "Pack", "read_manifest"]
