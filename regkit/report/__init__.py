"""An alignment for people to look at: as a page, in a notebook, or as a matplotlib figure."""
