// The vertex shader: one triangle that covers the framebuffer, and the values derived from the page's corners.
// The homography is computed here so that a host can move the page by setting only `corners`.

uniform vec2 corners[4];  // Frame pixels: top left, top right, bottom right, bottom left.

flat out mat3 undistorted_to_page;
flat out vec2 page_size;  // The mean width and height in frame pixels.

void main() {
    vec3 quad[4];
    for (int i = 0; i < 4; i++) {
        quad[i] = vec3(undistort_point(corners[i]), 1.0);
    }
    // These weights make the quadrilateral a parallelogram in homogeneous coordinates.
    vec3 weights = inverse(mat3(quad[1], quad[3], -quad[2])) * quad[0];
    undistorted_to_page = inverse(mat3(weights.x * quad[1] - quad[0], weights.y * quad[3] - quad[0], quad[0]));
    page_size = 0.5 * vec2(
        distance(corners[0], corners[1]) + distance(corners[3], corners[2]),
        distance(corners[0], corners[3]) + distance(corners[1], corners[2])
    );
    gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0);
}
