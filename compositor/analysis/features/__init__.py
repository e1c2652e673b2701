"""Image primitives that the analysis stages share."""
