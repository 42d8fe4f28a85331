// The passes that stand between a user's: mpv's own steps from one stage to the next.
% if task == "import"
%   set packed = input.element.half
layout(binding = 2) readonly buffer uf_Window { {{ "uvec2" if packed else "vec4" }} uf_pixels[]; };

vec4 hook() {
    ivec2 p = min(uf_pixel, uf_args.count - 1);
    int place = uf_args.view.x + p.y * uf_args.view.y + p.x;
%   if packed
    return vec4(unpackHalf2x16(uf_pixels[place].x), unpackHalf2x16(uf_pixels[place].y).x, 1.0);
%   else
    return vec4(uf_pixels[place].rgb, 1.0);
%   endif
}

% elif task == "planes"
layout(binding = 2) readonly buffer uf_Band { uint uf_words[]; };

// The band holds the rows of the window, and a few more.
float uf_sample(ivec4 plane) {
    ivec2 p = min(ivec2(uf_centre), plane.zw - 1);
    int row = max(p.y - uf_tile.band_start / {{ rows }}, 0);
    uint place = uint(plane.x + row * plane.y + p.x * {{ sample_bytes }});
    uint bits = uf_words[place / 4u] >> (place % 4u * 8u);
%   if float == "F32"
    float level = (bits & 0x7f800000u) == 0x7f800000u ? 0.0 : uintBitsToFloat(bits) * 65535.0;
%   elif float == "F16"
    float level = (bits & 0x7c00u) == 0x7c00u ? 0.0 : unpackHalf2x16(bits).x * 65535.0;
%   else
    float level = float(bits & {{ "0xffu" if sample_bytes == 1 else "0xffffu" }});
%   endif
    return level * {{ factor | number }} + {{ constant | number }};
}

vec4 hook() {
    vec4 colour = vec4(0.0, 0.0, 0.0, 1.0);
%   for plane in planes
    colour[{{ loop.index0 }}] = uf_sample(uf_tile.source_planes[{{ plane }}]);
%   endfor
    return colour;
}

% elif task == "clear"
vec4 hook() {
    return vec4(0.0);
}

% elif task == "export"
%   set packed = output.element.half
layout(binding = 2) buffer uf_Result { {{ "uvec2" if packed else "vec4" }} uf_pixels[]; };

vec4 hook() {
    vec3 colour = uf_fetch0({{ "uf_tile.window * uf_args.view.w" if to_window else "uf_tile.start - uf_args.view.z" }} + uf_pixel).rgb;
    // One NaN would spread through the chroma filter. It is told by its bits, which drivers cannot assume away.
    bvec3 broken = greaterThan(floatBitsToUint(abs(colour)), uvec3(0x7f800000u));
    return vec4(clamp(mix(colour, vec3(0.0), broken), 0.0, 1.0), 0.0);
}

void uf_store(ivec2 p, vec4 colour) {
    int place = uf_args.view.x + p.y * uf_args.view.y + p.x;
    uf_pixels[place] = {{ "uvec2(packHalf2x16(colour.xy), packHalf2x16(colour.zw))" if packed else "colour" }};
}

% elif task == "affine"
vec4 hook() {
    vec4 colour = vec4(IN0_texOff(0).rgb, 1.0);
    return vec4({% for row in rows %}dot(colour, vec4({{ row | map("number") | join(", ") }})), {% endfor %}1.0);
}

% elif task == "merge"
vec4 hook() {
    return vec4(IN0_texOff(0).x, IN1_texOff(0).xy, 1.0);
}

% elif task == "curve"
// The logistic curve with mpv's default centre and slope, stretched to join 0 to 1.
const float CENTRE = 0.75;
const float SLOPE = 6.5;

vec3 logistic(vec3 x) { return 1.0 / (1.0 + exp(SLOPE * (CENTRE - x))); }

vec4 uf_sigmoidize(vec4 colour) {
    vec3 y = mix(logistic(vec3(0.0)), logistic(vec3(1.0)), clamp(colour.rgb, 0.0, 1.0));
    return vec4(CENTRE - log(1.0 / y - 1.0) / SLOPE, colour.a);
}

vec4 uf_unsigmoidize(vec4 colour) {
    vec3 black = logistic(vec3(0.0));
    return vec4((logistic(colour.rgb) - black) / (logistic(vec3(1.0)) - black), colour.a);
}

vec4 hook() {
    return {{ function }}(IN0_texOff(0));
}

% elif task == "resize"
%   set axis = "xy"[axis]
// The filter of src/plan/lanczos.rs along one axis, at any offset.
float lanczos(float x) {
    float angle = 3.14159265 * max(abs(x), 1e-3);
    return abs(x) < 3.0 ? 3.0 * sin(angle) * sin(angle / 3.0) / (angle * angle) : 0.0;
}

vec4 hook() {
    float width = max(IN0_size.{{ axis }} * uf_pt0.{{ axis }}, 1.0);
    float centre = (IN0_pos + uf_pos0 * (uf_args.span - 1.0)).{{ axis }} * IN0_size.{{ axis }} - 0.5;
    ivec2 p = ivec2(uf_centre);
    vec4 total = vec4(0.0);
    float weights = 0.0;
    for (int tap = int(floor(centre - 3.0 * width)) + 1; centre + 3.0 * width > float(tap); tap++) {
        float weight = lanczos((float(tap) - centre) / width);
        p.{{ axis }} = tap;
        total += weight * uf_fetch0(p);
        weights += weight;
    }
    return total / weights;
}
% endif
