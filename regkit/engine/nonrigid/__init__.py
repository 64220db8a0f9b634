"""The curved stage: bending a planar answer."""
