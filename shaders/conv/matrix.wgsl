// Convolution on cooperative matrices.
//
// A subgroup computes one unit: ROWS rows of M grid points for BLOCKS blocks of K filters, N at a time.
// M pixels of one input block are a matrix as they lie in memory, so a tap is only an offset,
// and each loaded row serves every tap of its column. Weights pass through workgroup memory, from
// which NVIDIA loads a matrix with one instruction rather than twelve.
//
// A unit starts inside the grid but may overrun it. It then reads the next row, the next block or
// the slack after the last, and its extra sums are dropped. No subgroup size is assumed: spare
// subgroups repeat a unit, and too few take several turns.
% set has_parameters = true
% include "common/bindings.wgsl"
% include "conv/output.wgsl"
% set taps = class.taps
% set depth, columns = shape.stage
% set stage_length = stage_bytes // 16
% set batch = [shape.rows, 8] | min
% set parts = matrices.k // matrices.n
% set sum_type, finished = ["f32", "wide_sums"] if matrices.f32_sums else ["f16", "scratch"]

const M = {{ matrices.m }};
const N = {{ matrices.n }};
const K = {{ matrices.k }};
const ROWS = {{ shape.rows }};
const BLOCKS = {{ shape.blocks }};
const UNITS = vec2i({{ shape.units | join(", ") }});
const THREADS = {{ threads }};
// In groups of four numbers: one pixel, one row of a unit, and one row of the staged weights.
const PIXEL = K / 4;
const MATRIX = M * PIXEL;
const STAGE_ROW = {{ stage_bytes // 8 // lanes }};
// The elements of an array that make such a group.
const GROUP = {{ 4 if matrices.scalar_pointers else 1 }};
// In 16 bytes.
const STAGE = {{ stage_length }};

// WGSL spells only square matrices. Once parsed, these are made M x K, K x N and M x N.
alias Pixels = coop_mat8x8<f16, A>;
alias Weights = coop_mat8x8<f16, B>;
alias Sums = coop_mat8x8<{{ sum_type }}, C>;

// Matrices are loaded through pointers to f16: NVIDIA's compiler loses the device on a pointer to integers.
@group(0) @binding(5) var<storage, read> weights: array<vec4u>;

% macro element(number)
{{- number if matrices.scalar_pointers else "vec4<" ~ number ~ ">" }}
{%- endmacro %}
// Holds weights while summing, and then finished sums: WGSL cannot reach a matrix's elements.
% if matrices.f32_sums
var<workgroup> scratch: array<{{ element("f16") }}, {{ stage_bytes // 8 }} * GROUP>;
var<workgroup> wide_sums: array<{{ element("f32") }}, {{ (shared_bytes - stage_bytes) // 16 }} * GROUP>;
% else
var<workgroup> scratch: array<{{ element("f16") }}, {{ shared_bytes // 8 }} * GROUP>;
% endif

fn put_weights(at: i32, words: vec2u) {
    let group = bitcast<vec4<f16>>(words);
% if matrices.scalar_pointers
%   for index in range(4)
    scratch[4 * at + {{ index }}] = group[{{ index }}];
%   endfor
% else
    scratch[at] = group;
% endif
}

fn finished_sums(at: i32) -> real4 {
% if matrices.scalar_pointers
    return real4(vec4({{ finished }}[4 * at], {{ finished }}[4 * at + 1], {{ finished }}[4 * at + 2], {{ finished }}[4 * at + 3]));
% else
    return real4({{ finished }}[at]);
% endif
}

fn load_stage(stage: i32, thread: i32) {
% for turn in range((stage_length + threads - 1) // threads)
%   set index = "thread + " ~ turn * threads
    let index{{ turn }} = {{ index if (turn + 1) * threads <= stage_length else "min(" ~ index ~ ", STAGE - 1)" }};
    let words{{ turn }} = weights[stage * STAGE + index{{ turn }}];
% endfor
    workgroupBarrier();
% for turn in range((stage_length + threads - 1) // threads)
    put_weights(2 * index{{ turn }}, words{{ turn }}.xy);
    put_weights(2 * index{{ turn }} + 1, words{{ turn }}.zw);
% endfor
    workgroupBarrier();
}

// Finishes {{ batch }} rows of one block of filters, from the unit's part of the scratch memory.
fn drain(start: i32, corner: vec2i, block: i32, lane: u32, lanes: u32) {
    for (var cell = lane; cell < u32(MATRIX / 2); cell += lanes) {
        let x = corner.x + i32(2u * cell / u32(PIXEL));
        let quad = block * PIXEL + i32(2u * cell % u32(PIXEL));
        let first_bias = bias(quad);
        let second_bias = bias(quad + 1);
        for (var row = 0; row < {{ batch }}; row++) {
            let at = start + row * MATRIX + 2 * i32(cell);
            emit_pair(vec2i(x, corner.y + row), quad, finished_sums(at) + first_bias, finished_sums(at + 1) + second_bias);
        }
    }
}

fn compute(group: vec3i, unit: i32, thread: i32, lane: u32, lanes: u32) {
    let in_grid = vec2i(group.y, args.first_row + group.z * args.direction) * UNITS + vec2i(unit % UNITS.x, unit / UNITS.x);
    let corner = in_grid * vec2i(M, ROWS);
    let start = min(corner, args.parameters.grid - 1) * vec2i({{ taps.stride | join(", ") }});
% for row in range(shape.rows)
%   for part in range(shape.blocks * parts)
    var sum{{ row }}_{{ part }} = Sums();
%   endfor
% endfor

    // The count comes from `args` so that drivers keep the loop: unrolled, it is slower to run and to compile.
    const SWEEPS = {{ taps.count[0] // columns }};
    let stages = args.input.blocks / {{ depth }} * SWEEPS;
    for (var stage = 0; stage < stages; stage++) {
        let first = pixel(args.input, stage / SWEEPS * {{ depth }}, start) + stage % SWEEPS * {{ taps.dilation[0] }};
% for step in range(depth * columns)
        {
            let top = first + {{ step // columns }} * args.input.plane + {{ step % columns * taps.dilation[0] }};
%   for row in input_rows
            let pixels{{ row }} = coopLoadT<Pixels>(&input[u32(top + {{ row }} * args.input.pitch) * u32(PIXEL * GROUP)], u32(PIXEL * GROUP * {{ taps.stride[0] }}));
%   endfor
%   if loop.first
            // After the first pixels, so that both are on their way from memory at once.
            load_stage(group.x * stages + stage, thread);
%   endif
%   for tap in range(column)
%     for part in range(shape.blocks * parts)
%       set block = (step * column + tap) * shape.blocks + part // parts
            let weights{{ tap }}_{{ part }} = coopLoad<Weights>(&scratch[({{ block }} * PIXEL + {{ part % parts }} * N * STAGE_ROW) * GROUP], u32(STAGE_ROW * GROUP));
%       for row in range(shape.rows)
            sum{{ row }}_{{ part }} = coopMultiplyAdd(pixels{{ row * taps.stride[1] + tap * taps.dilation[1] }}, weights{{ tap }}_{{ part }}, sum{{ row }}_{{ part }});
%       endfor
%     endfor
%   endfor
        }
% endfor
    }

    let own = unit * {{ batch }} * MATRIX;
% for block in range(shape.blocks)
%   for first_row in range(0, shape.rows, batch)
    workgroupBarrier();
%     for row in range(batch)
%       for part in range(parts)
    coopStoreT(sum{{ first_row + row }}_{{ block * parts + part }}, &{{ finished }}[(own + {{ row }} * MATRIX + {{ part }} * N / 4) * GROUP], u32(PIXEL * GROUP));
%       endfor
%     endfor
    workgroupBarrier();
    drain(own, corner + vec2i(0, {{ first_row }}), group.x * BLOCKS + {{ block }}, lane, lanes);
%   endfor
% endfor
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) lanes: u32,
) {
    const COUNT = u32(UNITS.x * UNITS.y);
% if matrices.subgroup[0] == matrices.subgroup[1]
    compute(vec3i(group), i32(subgroup % COUNT), i32(thread), lane, lanes);
% else
    for (var turn = 0u; turn < COUNT; turn += subgroups) {
        compute(vec3i(group), i32((turn + subgroup) % COUNT), i32(thread), lane, lanes);
    }
% endif
}
