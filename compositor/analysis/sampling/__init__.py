"""Selection and storage of the frames that analysis examines."""
