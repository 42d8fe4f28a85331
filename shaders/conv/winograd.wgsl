// A 3x3 convolution in plain f16 or f32 arithmetic, by Winograd's F(2x2, 3x3): 16 products for a square of four grid
// points, in place of 36.
//
// Along each axis, four inputs d become d0 - d2, d1 + d2, d2 - d1 and d1 - d3. Their products m with the transformed
// weights give the outputs m0 + m1 + m2 and m1 - m2 - m3. Each output depends on its own taps alone, even in its
// rounding. With larger squares it would not, and tiles would differ from the whole frame.
//
// Down the rows, m1 and m2 are summed first, in one sweep over the input. Their sum and difference then start the sums
// of m0 and -m3, in a second. That takes half the registers.
//
// A thread computes ROWS / 2 squares, one below the other. It starts inside the grid but may overrun it, into the next
// row, the next block or the slack after the last. Its extra sums are dropped.
% set has_parameters = true
% include "conv/portable.wgsl"
% set quads = lanes // 4
% set filter_quads = shape.blocks * quads

// Four channels of four pixels side by side.
alias Row = mat4x4<number>;

const WIDTH = 2;
// One input block's weights for one sweep, in blocks of filters, and the input blocks in a stage.
const STEP = {{ 8 * shape.blocks * lanes }};
const STEPS = {{ shape.stage[0] }};

@group(0) @binding(5) var<storage, read> weights: array<Block>;

var<workgroup> staged: array<Block, STEP * STEPS>;

fn load_stage(first_step: i32, thread: i32) {
    workgroupBarrier();
    for (var index = thread; index < STEP * STEPS; index += UNITS.x * UNITS.y) {
        staged[index] = weights[first_step * STEP + index];
    }
    workgroupBarrier();
}

fn load_row(first: i32, quad: u32) -> Row {
    return Row({% for x in range(4) %}quad_of(input[first + {{ x }}], quad), {% endfor %});
}

fn across(d: Row) -> Row {
    return Row(d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]);
}

fn butterfly(a: ptr<function, number4>, b: ptr<function, number4>) {
    let difference = *a - *b;
    *a += *b;
    *b = difference;
}

@compute @workgroup_size(UNITS.x, UNITS.y)
fn main(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(local_invocation_id) unit: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = enter(workgroup, {{ class.blocks // shape.blocks }}u);
    let corner = corner_of(group, unit.xy);
    let start = min(corner, args.parameters.grid - 1);
    let blocks = args.parameters.input_blocks;
% for row in range(shape.rows)
%   for x in range(4)
%     for quad in range(filter_quads)
    var sum{{ row }}_{{ x }}_{{ quad }} = number4();
%     endfor
%   endfor
% endfor

% for sweep in [[[1, "+", 2], [2, "-", 1]], [[0, "-", 2], [1, "-", 3]]]
%   set is_first = loop.first
    for (var block = 0; block < blocks; block++) {
        if block % STEPS == 0 {
            load_stage((2 * group.x + {{ loop.index0 }}) * blocks + block, i32(thread));
        }
        let top = pixel(args.input, block, start);
        let own = block % STEPS * STEP;
%   for row in (range(1, shape.rows + 1) if is_first else range(shape.rows + 2))
%     for quad in range(quads)
        let row{{ row }}_{{ quad }} = load_row(top + {{ row }} * args.input.pitch, {{ quad }}u);
%     endfor
%   endfor
%   for a, sign, b in sweep
%     set parity = loop.index0
%     for row in range(0, shape.rows, 2)
%       for quad in range(quads)
        let mixed{{ row + parity }}_{{ quad }} = across(row{{ row + a }}_{{ quad }} {{ sign }} row{{ row + b }}_{{ quad }});
%       endfor
%     endfor
%     for x in range(4)
%       for filters in range(shape.blocks)
%         for lane in range(lanes)
        {
            let weight = staged[own + {{ ((4 * parity + x) * shape.blocks + filters) * lanes + lane }}];
%           for part in range(quads)
%             for row in range(parity, shape.rows, 2)
%               set sum = "sum" ~ row ~ "_" ~ x ~ "_" ~ (filters * quads + part)
            {{ sum }} = fma(number4(mixed{{ row }}_{{ lane // 4 }}[{{ x }}][{{ lane % 4 }}]), quad_of(weight, {{ part }}u), {{ sum }});
%             endfor
%           endfor
        }
%         endfor
%       endfor
%     endfor
%   endfor
    }

%   for row in range(0, shape.rows, 2) if is_first
%     for x in range(4)
%       for quad in range(filter_quads)
    butterfly(&sum{{ row }}_{{ x }}_{{ quad }}, &sum{{ row + 1 }}_{{ x }}_{{ quad }});
%       endfor
%     endfor
%   endfor
% endfor

    var totals = Totals(
% for quad in range(filter_quads)
%   for row in range(shape.rows)
        sum{{ row }}_0_{{ quad }} + sum{{ row }}_1_{{ quad }} + sum{{ row }}_2_{{ quad }},
        sum{{ row }}_1_{{ quad }} - sum{{ row }}_2_{{ quad }} - sum{{ row }}_3_{{ quad }},
%   endfor
% endfor
    );
    emit_all(&totals, corner, group.x * QUADS);
}
