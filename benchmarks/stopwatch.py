"""`stopwatch.py OUTPUT COMMAND...` runs a command and prints its seconds, CPU seconds and peak MiB.

It is a small process of its own because a child's peak memory starts at its parent's. CPU seconds include the
command's children, and the peak is that of the largest single process.
"""

import os
import sys
import time

if __name__ == "__main__":
    output, *command = sys.argv[1:]
    to_file = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=[to_file]), 0)
    seconds = time.perf_counter() - started
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
    sys.exit(status != 0)
