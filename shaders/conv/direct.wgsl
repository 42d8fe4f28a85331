// Any convolution, in plain f16 or f32 arithmetic.
//
// A thread computes ROWS grid points down one column for some blocks of filters, in registers.
// Neighbouring threads read neighbouring 16-byte pixels, and all read the same weights, from
// workgroup memory.
//
// A thread starts inside the grid but may overrun it downwards, into the next block or the slack
// after the last. Its extra sums are dropped.
% set has_parameters = true
% include "conv/portable.wgsl"
% set taps = class.taps
% set quads = lanes // 4
% set filter_quads = shape.blocks * quads

const WIDTH = 1;
const COLUMNS = {{ taps.count[0] }};
// A step is one column of taps on one input block. STEP counts its weights in blocks of filters.
const STEP = {{ column * shape.blocks * lanes }};
const STEPS = {{ shape.stage[0] * shape.stage[1] }};

@group(0) @binding(5) var<storage, read> weights: array<Block>;

var<workgroup> staged: array<Block, STEP * STEPS>;

fn scaled(block: Block, factor: number) -> Block {
% if form == "single"
    return block * factor;
% else
    return Block(bitcast<vec2u>(quad_of(block, 0u) * factor), bitcast<vec2u>(quad_of(block, 1u) * factor));
% endif
}

@compute @workgroup_size(UNITS.x, UNITS.y)
fn main(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(local_invocation_id) unit: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = enter(workgroup, {{ class.blocks // shape.blocks }}u);
    let corner = corner_of(group, unit.xy);
    let start = min(corner, args.parameters.grid - 1) * vec2i({{ taps.stride | join(", ") }});
% for row in range(shape.rows)
%   for quad in range(filter_quads)
    var sum{{ row }}_{{ quad }} = number4();
%   endfor
% endfor

    var totals = Totals();

    let steps = args.parameters.input_blocks * COLUMNS;
    for (var first = 0; first < steps; first += STEPS) {
        workgroupBarrier();
        for (var index = i32(thread); index < STEP * STEPS; index += UNITS.x * UNITS.y) {
            var weight = weights[(group.x * steps + first) * STEP + index];
% if expression.scale is number
            let channel = (first + index / STEP) / COLUMNS * {{ lanes }} + index % {{ lanes }};
            weight = scaled(weight, number(input_scale(channel / 4)[channel % 4]));
% endif
            staged[index] = weight;
        }
        workgroupBarrier();

        // The bound is not a constant, so that drivers keep the loop.
        for (var step = first; step < min(first + STEPS, steps); step++) {
            let top = pixel(args.input, step / COLUMNS, start) + step % COLUMNS * {{ taps.dilation[0] }};
            let own = (step - first) * STEP;
% for row in input_rows
%   for quad in range((live_lanes + 3) // 4)
            let pixels{{ row }}_{{ quad }} = quad_of(input[top + {{ row }} * args.input.pitch], {{ quad }}u);
%   endfor
% endfor
% for tap in range(column)
%   for block in range(shape.blocks)
%     for lane in range(live_lanes)
            {
                let weight = staged[own + {{ (tap * shape.blocks + block) * lanes + lane }}];
%       for part in range(quads)
%         for row in range(shape.rows)
%           set sum = "sum" ~ row ~ "_" ~ (block * quads + part)
%           set pixels = "pixels" ~ (row * taps.stride[1] + tap * taps.dilation[1])
                {{ sum }} = fma(number4({{ pixels }}_{{ lane // 4 }}[{{ lane % 4 }}]), quad_of(weight, {{ part }}u), {{ sum }});
%         endfor
%       endfor
            }
%     endfor
%   endfor
% endfor
% if class.carries
            if step % COLUMNS == COLUMNS - 1 {
%   for quad in range(filter_quads)
%     for row in range(shape.rows)
                totals[{{ quad * shape.rows + row }}] += vec4f(sum{{ row }}_{{ quad }});
                sum{{ row }}_{{ quad }} = number4();
%     endfor
%   endfor
            }
% endif
        }
    }

% for quad in range(filter_quads) if not class.carries
%   for row in range(shape.rows)
    totals[{{ quad * shape.rows + row }}] = sum{{ row }}_{{ quad }};
%   endfor
% endfor
    emit_all(&totals, corner, group.x * QUADS);
}
