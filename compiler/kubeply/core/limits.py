"""The sizes past which input is refused with the code `limit`."""

MAX_DEPTH = 100
MAX_NODES = 1_000_000
MAX_BYTES = 16 * 1024 * 1024
MAX_MATRIX_TASKS = 10_000
MAX_LOOP_TURNS = 1_000_000
