"""The state folder: snapshots in HDF5, and two queues, the journal and the outbox."""

from reknitd.store.folder import StateFolder
from reknitd.store.snapshot import FORMAT, Snapshot

__all__ = ["FORMAT", "Snapshot", "StateFolder"]
