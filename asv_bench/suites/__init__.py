"""What asv tracks from commit to commit. Lower is always better.

These files run against any commit's wheel, so they use only fastlearn's public names, and import nothing else from the
checkout.
"""

# asv forks a process for each benchmark. Names that are loaded before that are imported once, and outside the timings.
from fastlearn import *  # noqa: F403
