"""Reading and writing users' files: images, transforms, tables and points."""
