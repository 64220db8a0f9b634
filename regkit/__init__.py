"""Align two images of one scene, even from different sensors."""
