"""Recognition of the page that a rectified screen shows."""
