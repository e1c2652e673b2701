// The one-term radial distortion of imaging.geometry.Placement.

uniform vec2 frame_size;
uniform float lens;  // The coefficient k1.
uniform int undistort_iteration_count;

// Returns the undistorted position of a frame point, from the frame's center in half-diagonals.
vec2 undistort_point(vec2 point) {
    vec2 distorted = (point - frame_size / 2.0) / length(frame_size / 2.0);
    float distortion = lens * dot(distorted, distorted);
    float gain = 1.0;
    for (int i = 0; i < undistort_iteration_count && lens != 0.0; i++) {
        gain = max(1.0 + distortion / (gain * gain), 0.5);
    }
    return distorted / gain;
}
