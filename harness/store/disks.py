"""Telling a local disk from one that other machines may write to."""

from pathlib import Path

import psutil

_LOCAL = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"),
    *("apfs", "hfs", "ufs", "ntfs", "ntfs3", "refs", "vfat", "fat32", "exfat"),
}


def is_local(path: Path) -> bool:
    """A file system that is not known to be local is taken to be shared, which is the safe side."""
    path = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    if not mounts:
        return False
    # Of two mounts on one folder, as with an automounter, the later covers the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint))
    return mount.fstype.lower() in _LOCAL and "remote" not in mount.opts.split(",")
