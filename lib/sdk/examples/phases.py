"""Calls profd.h from Python.

    cc -O2 -shared -fPIC -DPROFD_EXPORT -xc profd.h -o libprofd.so
    sudo profctl run -- python3 phases.py ./libprofd.so
"""

import contextlib
import ctypes
import sys

PROCESS, THREAD = 0, 1
profd = ctypes.CDLL(sys.argv[1])


@contextlib.contextmanager
def unrecorded():
    profd.profd_suspend(THREAD)
    try:
        yield
    finally:
        profd.profd_resume(THREAD)


profd.profd_name_thread(b"sorter")
profd.profd_mark(b"build")
words = [str(number * 7919 % 100003) for number in range(200000)]
with unrecorded():
    expected = min(words)
profd.profd_mark(b"sort")
words.sort()
print(words[0] == expected)
