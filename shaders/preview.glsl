// The review page's entry point: R'G'B' on a canvas of the frame's size. The SOURCE view is drawn first.

uniform mat4x3 yuv_to_rgb;
uniform int view;

out vec4 output_color;

const int SOURCE = 0, ENHANCED = 1, MATTE = 2, GHOST = 3;
// GHOST overlays the page without a matte. At equal opacity, misalignment shows as doubled text.
const float GHOST_OPACITY = 0.5;
const vec3 FOREGROUND_COLOR = vec3(255.0, 60.0, 110.0);
const float FOREGROUND_OPACITY = 0.6;
const vec3 ANNOTATION_COLOR = vec3(255.0, 190.0, 40.0);
const float ANNOTATION_OPACITY = 0.4;

vec3 convert_to_rgb(vec3 yuv) {
    return yuv_to_rgb * vec4(yuv, 1.0);
}

vec3 composite_page(vec2 pixel, vec3 source) {
    vec4 page = sample_page(pixel);
    if (page.a == 0.0) discard;  // Another screen may have been drawn here.
    if (view == GHOST) return convert_to_rgb(mix(source, page.rgb, GHOST_OPACITY * page.a));
    Matte matte = sample_matte(pixel);
    vec4 blended = blend_pixel(source, page.rgb, matte);
    vec3 color = convert_to_rgb(blended.rgb);
    if (view == MATTE) {
        color = mix(color, ANNOTATION_COLOR, ANNOTATION_OPACITY * matte.annotated);
        color = mix(color, FOREGROUND_COLOR, FOREGROUND_OPACITY * blended.a);
    }
    return mix(convert_to_rgb(source), color, page.a);
}

void main() {
    vec2 pixel = vec2(gl_FragCoord.x, frame_size.y - gl_FragCoord.y);
    vec3 source = sample_source(pixel);
    output_color = vec4((view == SOURCE ? convert_to_rgb(source) : composite_page(pixel, source)) / 255.0, 1.0);
}
