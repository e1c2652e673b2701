// The color transform and the blend equation at one pixel, as in render.compositing.pixel_blend.

uniform sampler2D source_luma, source_cb, source_cr;
uniform vec2 source_origin;  // The frame point of the first texel of those textures.
uniform mat4x3 color_transform;

// From render.compositing.matte_channels. Each cell is three adjacent texels.
uniform sampler2D matte_channels;
uniform vec2 matte_origin;
uniform float cell_pixels;
uniform mat3 contrast_gain;

// The constants of the equation, which pixel_blend describes.
uniform float outline_ramp, annotation_noise_codes, opaque_contrast_fraction;
uniform float min_confidence_contrast_fraction, full_confidence_contrast_fraction;

// In the order of MatteChannel.
struct Matte {
    float outer, inner, contrast, sigma, annotated, unoccluded;
    vec3 background, page_color;
};

vec3 sample_source(vec2 pixel) {
    ivec2 texel = ivec2(pixel - source_origin);
    return 255.0 * vec3(
        texelFetch(source_luma, texel, 0).r,
        texelFetch(source_cb, texel / 2, 0).r,
        texelFetch(source_cr, texel / 2, 0).r
    );
}

ivec2 get_cell_count() {
    return textureSize(matte_channels, 0) / ivec2(3, 1);
}

vec4 fetch_channels(int column, int row, int texel_index) {
    return texelFetch(matte_channels, ivec2(3 * column + texel_index, row), 0);
}

// Interpolates four channels bilinearly, since WebGL is not required to filter float textures.
vec4 interpolate_channels(vec2 cell, int texel_index) {
    ivec2 last = get_cell_count() - 1;
    vec2 position = clamp(cell - 0.5, vec2(0.0), vec2(last));
    ivec2 low = ivec2(position);
    ivec2 high = min(low + 1, last);
    vec2 weight = position - vec2(low);
    return mix(
        mix(fetch_channels(low.x, low.y, texel_index), fetch_channels(high.x, low.y, texel_index), weight.x),
        mix(fetch_channels(low.x, high.y, texel_index), fetch_channels(high.x, high.y, texel_index), weight.x),
        weight.y
    );
}

Matte sample_matte(vec2 pixel) {
    vec2 cell = (pixel - matte_origin) / cell_pixels;
    // The last cells also apply to the partial cells at the frame's edge.
    if (any(lessThan(cell, vec2(0.0))) || any(greaterThan(cell, vec2(get_cell_count() + 1)))) {
        return Matte(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, vec3(0.0), vec3(0.0));
    }
    vec4 first = interpolate_channels(cell, 0);
    vec4 second = interpolate_channels(cell, 1);
    vec4 third = interpolate_channels(cell, 2);
    return Matte(first.x, first.y, first.z, first.w, second.x, second.y, vec3(second.zw, third.x), third.yzw);
}

// Returns 0 up to `low`, 1 from `high`, and a linear ramp in between.
float apply_ramp(float value, float low, float high) {
    return clamp((value - low) / max(high - low, 1e-3), 0.0, 1.0);
}

// Returns the Y'CbCr of a pixel that the page fully covers, and its foreground alpha.
vec4 blend_pixel(vec3 source, vec3 page, Matte matte) {
    vec3 residual = source - matte.background;
    float magnitude = length(residual);
    float outer = apply_ramp(matte.outer, outline_ramp, 1.0 - outline_ramp);
    float inner = apply_ramp(matte.inner, outline_ramp, 1.0 - outline_ramp);
    float foreground_alpha = max(inner, apply_ramp(magnitude, 0.0, opaque_contrast_fraction * matte.contrast));
    float noise_distance = matte.sigma + min_confidence_contrast_fraction * matte.contrast;
    float certain_distance = 2.0 * matte.sigma + full_confidence_contrast_fraction * matte.contrast;
    float confidence = outer * max(inner, apply_ramp(magnitude, noise_distance, certain_distance));
    float annotation_weight =
        matte.unoccluded * apply_ramp(magnitude, annotation_noise_codes / 2.0, 1.5 * annotation_noise_codes);
    vec3 annotation = matte.page_color + annotation_weight * (contrast_gain * residual);
    vec3 screen = clamp(color_transform * vec4(mix(page, annotation, matte.annotated), 1.0), 0.0, 255.0);
    vec3 exchanged = source + (1.0 - foreground_alpha) * (screen - matte.background);
    return vec4(mix(screen, exchanged, confidence), confidence * foreground_alpha);
}
