"""Images as users give them: values, masks, grids, and what is padding."""
