// The warped page at one pixel, as render.warping.warp_region computes it on the CPU.
// Points are in frame pixels with y down, and colors are Y'CbCr from 0 to 255.

uniform sampler2D page_luma, page_cb, page_cr;
uniform vec2 chroma_site;  // From the center of the first pixel of a 2x2 block.
uniform vec2 motion_blur;  // The page's displacement during the exposure.
// The page extends past its corners by the larger of these. The fraction is of its width.
uniform float bleed_fraction, min_bleed_pixels;
uniform vec4 active_area;  // Left, top, right and bottom of the frame without its black borders.

flat in mat3 undistorted_to_page;
flat in vec2 page_size;

const float TAPS_PER_PIXEL = 2.0;   // The supersampling of the page texture.
const float MAX_TAP_COUNT = 128.0;  // Nothing is legible under a longer motion blur.

vec2 map_frame_to_page(vec2 point) {
    vec3 projected = undistorted_to_page * vec3(undistort_point(point), 1.0);
    // Beyond the horizon of the page's plane, the homography would give a mirror image.
    return projected.z > 0.0 ? projected.xy / projected.z : vec2(-1.0);
}

float compute_coverage(vec2 page_point) {
    vec2 edge_distance = (0.5 - abs(page_point - 0.5)) * page_size;
    float bleed_pixels = max(min_bleed_pixels, bleed_fraction * page_size.x);
    return clamp(min(edge_distance.x, edge_distance.y) + bleed_pixels + 0.5, 0.0, 1.0);
}

// Returns the page's color at a pixel's center, and its coverage of the pixel from 0 to 1.
vec4 sample_page(vec2 pixel) {
    vec2 luma_point = map_frame_to_page(pixel);
    vec2 chroma_point = map_frame_to_page(2.0 * floor(pixel / 2.0) + 0.5 + chroma_site);
    float tap_count = clamp(ceil(TAPS_PER_PIXEL * length(motion_blur)), 1.0, MAX_TAP_COUNT);
    vec2 page_motion = tap_count > 1.0
        ? map_frame_to_page(pixel + motion_blur / 2.0) - map_frame_to_page(pixel - motion_blur / 2.0)
        : vec2(0.0);
    vec4 sum = vec4(0.0);
    for (float tap = 0.5; tap < tap_count; tap++) {
        vec2 offset = (tap / tap_count - 0.5) * page_motion;
        sum += vec4(
            textureLod(page_luma, luma_point + offset, 0.0).r,
            textureLod(page_cb, chroma_point + offset, 0.0).r,
            textureLod(page_cr, chroma_point + offset, 0.0).r,
            compute_coverage(luma_point + offset)
        );
    }
    bool is_active = all(greaterThan(pixel, active_area.xy)) && all(lessThan(pixel, active_area.zw));
    return sum / tap_count * vec4(255.0, 255.0, 255.0, float(is_active));
}
