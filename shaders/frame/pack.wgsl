// RGB to the target's planes: matrix, range, chroma subsampling, dither and depth.
//
// A workgroup computes 64 x 8 pixels, and the neighbours that its chroma filter needs, into
// workgroup memory; then each thread packs whole words. Writes are checked against the plane.
% include "common/bindings.wgsl"
% include "common/expression.wgsl"
% from "frame/colour.wgsl" import matrix, vector, chroma_site
% set planes = target.colour_planes + (1 if target.alpha else 0)

const BLOCK = vec2i(64, 8);
const THREADS = 128;
const STEP = vec2i({{ target.subsampling | join(", ") }});
const SITE = vec2f({{ chroma_site(target, 0) }}, {{ chroma_site(target, 1) }});
// Chroma that lies on a pixel is filtered with a tent, which reaches into the neighbouring
// sample's pixels; centred chroma is the mean of its own.
const BEFORE = (STEP - 1) * vec2i({% for siting in target.siting %}{{ 1 if siting == "First" else 0 }}, {% endfor %});
const AFTER = (STEP - 1) * vec2i({% for siting in target.siting %}{{ 1 if siting == "Last" else 0 }}, {% endfor %});
const AREA = BEFORE + BLOCK + AFTER;
const PER_WORD = {{ 4 // target.sample_bytes }};

@group(0) @binding(3) var<storage, read_write> output: array<u32>;

var<workgroup> samples: array<array<f32, AREA.x * AREA.y>, {{ planes }}>;

fn full_sample(plane: i32, p: vec2i) -> f32 {
    return samples[plane][(p.y + BEFORE.y) * AREA.x + p.x + BEFORE.x];
}

% set weighted = source.alpha and target.alpha and target.subsampling[0] * target.subsampling[1] > 1
fn chroma_sample(plane: i32, p: vec2i) -> f32 {
    var total = 0.0;
% if weighted
    var coverage = 0.0;
% endif
    for (var y = -BEFORE.y; y < STEP.y + AFTER.y; y++) {
        for (var x = -BEFORE.x; x < STEP.x + AFTER.x; x++) {
            let tent = 1.0 - abs(vec2f(vec2i(x, y)) - SITE) / vec2f(STEP);
            let weight = select(vec2f(1.0), tent, BEFORE + AFTER > vec2i()) / vec2f(STEP);
% if weighted
            // Pixels count by their alpha, and equally where all are transparent.
            let visible = weight.x * weight.y * clamp(full_sample(3, p * STEP + vec2i(x, y)), 0.01, {{ target.peak }}.0);
            total += visible * full_sample(plane, p * STEP + vec2i(x, y));
            coverage += visible;
% else
            total += weight.x * weight.y * full_sample(plane, p * STEP + vec2i(x, y));
% endif
        }
    }
    return total{{ " / coverage" if weighted else "" }};
}

// `p` is the sample's place in the whole frame.
fn quantised(value: f32, p: vec2i) -> u32 {
% if target.float == "F32"
    return bitcast<u32>(value / {{ target.peak }}.0);
% elif target.float == "F16"
    return pack2x16float(vec2f(clamp(value / {{ target.peak }}.0, -65504.0, 65504.0), 0.0));
% else
%   if dither
    // The R2 sequence: even, fixed from frame to frame, and clear of 0 and 1 so that exact levels stay.
    let threshold = 0.02 + 0.96 * f32((u32(p.x) * 3242174889u + u32(p.y) * 2447445414u) >> 8u) / 16777216.0;
%   else
    let threshold = 0.5;
%   endif
    return u32(clamp(floor(value + threshold), 0.0, {{ target.peak }}.0));
% endif
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = enter(workgroup, 1u);
    let corner = group.yz * BLOCK;
    for (var cell = thread; cell < u32(AREA.x * AREA.y); cell += u32(THREADS)) {
        let p = corner + vec2i(vec2u(cell % u32(AREA.x), cell / u32(AREA.x))) - BEFORE + {{ halo }};
        let rgba = value0(min(p, args.size + {{ 2 * halo - 1 }}), 0, real4())[0];
        let colour = rgba.rgb * {{ matrix(target.from_rgb) }} + {{ vector(target.black) }};
% for plane in range(target.colour_planes)
        samples[{{ plane }}][cell] = colour[{{ plane }}];
% endfor
% if target.alpha
        samples[{{ planes - 1 }}][cell] = {{ "saturate(rgba.a)" if target.float else "rgba.a" }} * {{ target.peak }}.0;
% endif
    }
    workgroupBarrier();

% for plane in range(1 if target.packed else planes)
%   set chroma = target.colour_planes == 3 and plane in [1, 2]
    {
        const SCALE = {{ "STEP" if chroma else "vec2i(1)" }};
        // The samples that lie together for each pixel.
        const CHANNELS = {{ planes if target.packed else 1 }};
        const WORDS = vec2u(BLOCK / SCALE * vec2i(CHANNELS, 1) / vec2i(PER_WORD, 1));
        let plane = tile.target_planes[{{ plane }}];
        for (var cell = thread; cell < WORDS.x * WORDS.y; cell += u32(THREADS)) {
            let first = vec2u(cell % WORDS.x * u32(PER_WORD), cell / WORDS.x);
            var word = 0u;
            for (var x = 0u; x < u32(PER_WORD); x++) {
                let local = vec2i(vec2u((first.x + x) / u32(CHANNELS), first.y));
                let channel = {{ "i32((first.x + x) % u32(CHANNELS))" if target.packed else plane }};
                let value = {{ "chroma_sample" if chroma else "full_sample" }}(channel, local);
                word |= quantised(value, tile.start / SCALE + corner / SCALE + local) << (x * 32u / u32(PER_WORD));
            }
            let p = corner / SCALE * vec2i(CHANNELS, 1) + vec2i(first);
            if all(p < plane.size * vec2i(CHANNELS, 1)) {
                output[frame * args.output.frame + (plane.offset + p.y * plane.stride) / 4 + p.x / PER_WORD] = word;
            }
        }
    }
% endfor
}
