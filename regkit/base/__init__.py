"""What everything else builds on: errors, array types, option checking, progress and threads."""
