"""Frame-by-frame tracking of screens while the camera moves."""
