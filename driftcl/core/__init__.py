"""What all learners share: rows, labels, tasks, losses and saved state. Nothing here is public."""

# Pickles name this function by this path, so it has to stay here.
from driftcl.core._state import restore as restore
