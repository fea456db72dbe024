"""The machine and the process: cores, memory, files, signals and the terminal. Nothing here imports NumPy or Numba."""

from fastlearn._system._budget import LEAST_LIMIT, Budget, block_size, parse_size, require_memory, sampled_rows
from fastlearn._system._files import FilePath, check_writable, write_atomically
from fastlearn._system._interrupts import HeldSignals, Stopped, check_interrupts, exit_on_signals, keep_interrupts
from fastlearn._system._machine import (
    core_count,
    format_size,
    free_memory_at_once,
    memory_size,
    peak_memory,
    return_free_memory,
    thread_count,
)
from fastlearn._system._pipe import Pipe
from fastlearn._system._scratch import ScratchFile
from fastlearn._system._terminal import listed, printable
from fastlearn._system._threads import map_ahead, run_ahead
