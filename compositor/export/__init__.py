"""File formats derived from a plan: chapter lists, timelines, corner pins, overlays and the HTML player."""
