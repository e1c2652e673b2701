// The OpenGL backend's entry point: Y'CbCr at every pixel of the warp region, with the top row first.

out vec4 output_color;

void main() {
    vec2 pixel = source_origin + gl_FragCoord.xy;
    vec3 source = sample_source(pixel);
    vec4 page = sample_page(pixel);
    vec3 blended = blend_pixel(source, page.rgb, sample_matte(pixel)).rgb;
    output_color = vec4(mix(source, blended, page.a) / 255.0, 1.0);
}
