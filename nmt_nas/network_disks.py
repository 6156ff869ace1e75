"""Tells whether a folder is on a network's disk, where locks and shared memory work otherwise."""

from pathlib import Path
from typing import NamedTuple

import psutil

_KINDS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse.sshfs", "fuse.glusterfs")
# With any of these options, a lock is seen by this machine alone.
_LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "nobrl"}


class NetworkDisk(NamedTuple):
    kind: str
    local_lock_option: str  # The mount's option that keeps locks from other machines, if any.


def network_disk_of(folder: Path) -> NetworkDisk | None:
    place = folder.resolve()
    mounts = [
        one for one in psutil.disk_partitions(all=True) if place.is_relative_to(one.mountpoint)
    ]
    # The deepest applies and, of those at one place, the latest.
    mount = max(reversed(mounts), key=lambda one: len(one.mountpoint), default=None)
    if not mount or not mount.fstype.startswith(_KINDS):
        return None
    return NetworkDisk(mount.fstype, min(_LOCAL_LOCKS & set(mount.opts.split(",")), default=""))
