"""One stage of a registration: pyramids, masks, coordinates and candidates. It knows no plugin by name."""
