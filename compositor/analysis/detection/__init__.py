"""Detection of the screens in a frame: proposals, verification and clustering."""
