"""Locks on open files, which the system releases when a process is killed."""

import sys
from typing import IO

if sys.platform == "win32":
    import msvcrt
    import time

    #: Windows keeps others from reading what is locked, so lock a byte far beyond the content.
    _PLACE = 2**31 - 2

    def try_lock(file: IO[bytes]) -> bool:
        file.seek(_PLACE)
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def lock(file: IO[bytes]) -> None:
        while not try_lock(file):
            time.sleep(0.005)

    def unlock(file: IO[bytes]) -> None:
        file.seek(_PLACE)
        msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def try_lock(file: IO[bytes]) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def lock(file: IO[bytes]) -> None:
        fcntl.flock(file, fcntl.LOCK_EX)

    def unlock(file: IO[bytes]) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)
