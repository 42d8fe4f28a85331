// Convolution in plain f16 or f32 arithmetic.
//
// A thread computes ROWS grid points down one column for some blocks of filters, in registers.
// Neighbouring threads read neighbouring 16-byte pixels, and all read the same weights, from
// workgroup memory. With Winograd's F(2, 3), each pair of rows keeps four sums of transformed
// inputs and weights instead of two of plain ones.
//
// A thread starts inside the grid but may overrun it downwards, into the next block or the slack
// after the last. Its extra sums are dropped.
% set has_parameters = true
% include "common/bindings.wgsl"
% include "conv/output.wgsl"
% set taps = class.taps
% set quads = lanes // 4
% set filter_quads = shape.blocks * quads

alias number4 = vec4<{{ "f32" if form == "single" else "f16" }}>;

const ROWS = {{ shape.rows }};
const UNITS = vec2i({{ shape.units | join(", ") }});
const COLUMNS = {{ taps.count[0] }};
// A step is one column of taps on one input block. STEP counts its weights in groups of four.
const STEP = {{ column * shape.blocks * lanes * quads }};
const STEPS = {{ shape.stage[0] * shape.stage[1] }};

@group(0) @binding(5) var<storage, read> weights: array<number4>;

var<workgroup> staged: array<number4, STEP * STEPS>;

@compute @workgroup_size(UNITS.x, UNITS.y)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_id) unit: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let corner = (vec2i(i32(group.y), args.first_row + i32(group.z) * args.direction) * UNITS + vec2i(unit.xy)) * vec2i(1, ROWS);
    let start = min(corner, args.parameters.grid - 1) * vec2i({{ taps.stride | join(", ") }});
% for row in range(shape.rows * (2 if winograd else 1))
%   for quad in range(filter_quads)
    var sum{{ row }}_{{ quad }} = number4();
%   endfor
% endfor

    var totals = array<{{ "vec4f" if class.carries else "number4" }}, ROWS * {{ filter_quads }}>();

    let steps = args.input.blocks * COLUMNS;
    for (var first = 0; first < steps; first += STEPS) {
        workgroupBarrier();
        for (var index = i32(thread); index < STEP * STEPS; index += UNITS.x * UNITS.y) {
            staged[index] = weights[(i32(group.x) * steps + first) * STEP + index];
        }
        workgroupBarrier();

        // The bound is not a constant, so that drivers keep the loop.
        for (var step = first; step < min(first + STEPS, steps); step++) {
            let top = pixel(args.input, step / COLUMNS, start) + step % COLUMNS * {{ taps.dilation[0] }};
            let own = (step - first) * STEP;
% for row in input_rows
%   for quad in range((live_lanes + 3) // 4)
            let pixels{{ row }}_{{ quad }} = input[(top + {{ row }} * args.input.pitch) * {{ quads }} + {{ quad }}];
%   endfor
% endfor
% for tap in range(column)
%   if winograd
%     set a, sign, b = [[0, "-", 2], [1, "+", 2], [2, "-", 1], [1, "-", 3]][tap]
%     for pair in range(shape.rows // 2)
%       for quad in range(quads)
            let mixed{{ 4 * pair + tap }}_{{ quad }} = pixels{{ 2 * pair + a }}_{{ quad }} {{ sign }} pixels{{ 2 * pair + b }}_{{ quad }};
%       endfor
%     endfor
%   endif
%   for block in range(shape.blocks)
%     for lane in range(live_lanes)
%       for part in range(quads)
            {
                let weight = staged[own + {{ ((tap * shape.blocks + block) * lanes + lane) * quads + part }}];
%         for row in (range(tap, 2 * shape.rows, 4) if winograd else range(shape.rows))
%           set sum = "sum" ~ row ~ "_" ~ (block * quads + part)
%           set pixels = "mixed" ~ row if winograd else "pixels" ~ (row * taps.stride[1] + tap * taps.dilation[1])
                {{ sum }} = fma(number4({{ pixels }}_{{ lane // 4 }}[{{ lane % 4 }}]), weight, {{ sum }});
%         endfor
            }
%       endfor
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
%     set s = 4 * (row // 2) + row % 2
%     if not winograd
    totals[{{ quad * shape.rows + row }}] = sum{{ row }}_{{ quad }};
%     elif row is even
    totals[{{ quad * shape.rows + row }}] = sum{{ s }}_{{ quad }} + sum{{ s + 1 }}_{{ quad }} + sum{{ s + 2 }}_{{ quad }};
%     else
    totals[{{ quad * shape.rows + row }}] = sum{{ s }}_{{ quad }} - sum{{ s + 1 }}_{{ quad }} - sum{{ s + 2 }}_{{ quad }};
%     endif
%   endfor
% endfor
    // The epilogue runs in a loop, so that its code exists once.
    for (var index = 0; index < {{ filter_quads }}; index++) {
        let quad = i32(group.x) * {{ filter_quads }} + index;
        let offset = bias(quad);
        for (var row = 0; row < ROWS; row++) {
            emit(corner + vec2i(0, row), quad, real4(totals[index * ROWS + row]) + offset);
        }
    }
}
