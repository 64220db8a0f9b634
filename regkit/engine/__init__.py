"""The core of a registration: pyramids, masks, coordinates and candidates. It knows no plugin by name."""

import numpy as np

# glibc hands freed memory back to the system, to be faulted in again by the next temporary array, until it
# has seen one large block freed. Showing it one, never touched, saves a sixth of a registration's time.
np.empty(30 << 20, np.uint8)
