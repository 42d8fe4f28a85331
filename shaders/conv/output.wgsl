// From a convolution's sums to its stored value: bias, pixel shuffle, crop, the fused arithmetic.
//
// Filters go phase by phase, each phase with the output's channels padded to whole blocks, so
// four neighbouring filters always belong to one pixel.
% set paired = matrices and output.element.half and output.element.lanes >= 8
% include "common/expression.wgsl"
% include "common/store.wgsl"

struct Parameters {
    // The grid, and the output pixels that it drops at the left and top.
    grid: vec2i,
    skip: vec2i,
}

const SHUFFLE = {{ shuffle }}u;
const GROUPS = {{ slots // 4 }}u;

struct Destination {
    p: vec2i,
    g: i32,
    inside: bool,
}

// `quad` counts groups of four filters.
fn destination(point: vec2i, quad: i32) -> Destination {
% if shuffle == 1
    return Destination(point, quad, all(point < args.size) && u32(quad) < GROUPS);
% else
    let phase = u32(quad) / GROUPS;
    let p = point * i32(SHUFFLE) + vec2i(vec2u(phase % SHUFFLE, phase / SHUFFLE)) - args.parameters.skip;
    return Destination(p, i32(u32(quad) % GROUPS), all(vec2u(p) < vec2u(args.size)) && phase < SHUFFLE * SHUFFLE);
% endif
}

fn bias(quad: i32) -> real4 {
    return real4(constants[{{ bias }} + quad]);
}

% if paired
fn emit_pair(point: vec2i, quad: i32, first: real4, second: real4) {
    let to = destination(point, quad);
    if to.inside {
        store_pair(to.p, to.g, sliced(to.p, to.g, first), sliced(to.p, to.g + 1, second));
    }
}
% else
fn emit(point: vec2i, quad: i32, sum: real4) {
    let to = destination(point, quad);
    if to.inside {
        store(to.p, to.g, sliced(to.p, to.g, sum));
    }
}

fn emit_pair(point: vec2i, quad: i32, first: real4, second: real4) {
    emit(point, quad, first);
    emit(point, quad + 1, second);
}
% endif
