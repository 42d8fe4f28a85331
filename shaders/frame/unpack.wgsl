// Source planes to RGB. Positions are those of the whole frame; the bound band holds every row
// that the window and its chroma filter reach. Floats that are not finite are read as zero.
% from "frame/colour.wgsl" import matrix, vector, chroma_site
% for operand in operands
%   if not operand.element
%     set n = loop.index0

// `first_row` is the plane's row that the band starts with.
fn source{{ n }}(plane: Plane, first_row: i32, at: vec2i) -> f32 {
    let p = clamp(at, vec2i(), plane.size - 1);
    let byte = u32(plane.offset + (p.y - first_row) * plane.stride + p.x * {{ source.pixel_bytes }});
    let bits = operand{{ n }}[u32(frame * args.operands[{{ n }}].frame) + byte / 4u] >> (byte % 4u * 8u);
%     if source.float == "F32"
    return bitcast<f32>(select(bits, 0u, (bits & 0x7f800000u) == 0x7f800000u)) * {{ source.peak }}.0;
%     elif source.float == "F16"
    return unpack2x16float(select(bits, 0u, (bits & 0x7c00u) == 0x7c00u)).x * {{ source.peak }}.0;
%     else
    return f32(bits & {{ "0xffu" if source.sample_bytes == 1 else "0xffffu" }});
%     endif
}

fn alpha{{ n }}(p: vec2i) -> vec4f {
    return vec4f(source{{ n }}(tile.source_planes[{{ source.colour_planes }}], tile.band_start, p) / {{ source.peak }}.0);
}

%     set weighted = source.alpha and source.subsampling[0] * source.subsampling[1] > 1
%     if weighted
// The summed alpha of the pixels that share a chroma sample. They lie in the rows that it covers,
// all of which the band holds.
fn coverage{{ n }}(at: vec2i) -> f32 {
    const STEP = vec2i({{ source.subsampling | join(", ") }});
    let corner = clamp(at, vec2i(), tile.source_planes[1].size - 1) * STEP;
    var total = 0.0;
    for (var y = 0; y < STEP.y; y++) {
        for (var x = 0; x < STEP.x; x++) {
            total += alpha{{ n }}(corner + vec2i(x, y)).x;
        }
    }
    return total;
}
%     endif

fn colour{{ n }}(p: vec2i) -> vec4f {
    var samples = vec3f(source{{ n }}(tile.source_planes[0], tile.band_start, p), 0.0, 0.0);
%     if source.colour_planes == 3
    // Catmull-Rom along each subsampled axis.
    const STEP = vec2i({{ source.subsampling | join(", ") }});
    var position = (vec2f(p) - vec2f({{ chroma_site(source, 0) }}, {{ chroma_site(source, 1) }})) / vec2f(STEP);
%       for axis in [0, 1] if source.siting[axis] == "Spread"
    position[{{ axis }}] = ((vec2f(p) + 0.5) * vec2f(tile.source_planes[1].size) / vec2f(tile.source_planes[0].size))[{{ axis }}] - 0.5;
%       endfor
    let base = vec2i(floor(position));
    let across = cubic(-0.5, fract(position.x));
    let down = cubic(-0.5, fract(position.y));
    let first_row = tile.band_start / STEP.y;
%       if weighted
    // Taps count as far as they are visible, and the visible mean of the nearest ones stands in for the
    // rest. Dividing by the sum of the cubic's weights would not do: it can be zero.
    let own = max(coverage{{ n }}(p / STEP), 1e-6);
    var near = vec3f();
    var rest = 1.0;
%       endif
    for (var y = {{ "0; y < 4" if source.subsampling[1] > 1 else "1; y < 2" }}; y++) {
        for (var x = {{ "0; x < 4" if source.subsampling[0] > 1 else "1; x < 2" }}; x++) {
            let q = base + vec2i(x, y) - 1;
%       if weighted
            let visible = min(coverage{{ n }}(q) / own, 1.0);
            let weight = across[x] * down[y] * visible;
            let chroma = vec2f(source{{ n }}(tile.source_planes[1], first_row, q), source{{ n }}(tile.source_planes[2], first_row, q));
            samples += vec3f(0.0, weight * chroma);
            near += max(across[x], 0.0) * max(down[y], 0.0) * visible * vec3f(chroma, 1.0);
            rest -= weight;
%       else
            let weight = across[x] * down[y];
            samples.y += weight * source{{ n }}(tile.source_planes[1], first_row, q);
            samples.z += weight * source{{ n }}(tile.source_planes[2], first_row, q);
%       endif
        }
    }
%       if weighted
    samples += vec3f(0.0, rest * near.xy / max(near.z, 1e-6));
%       endif
%     endif
    return vec4f((samples - {{ vector(source.black) }}) * {{ matrix(source.to_rgb) }}, 0.0);
}
%   endif
% endfor
