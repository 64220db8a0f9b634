"""Points, matrices, transforms and limits. x is the column, and pixel centres are at integers."""
