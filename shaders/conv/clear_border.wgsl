// Zeroes the border of one block, in a buffer that last held a value of another shape.
// Eight workgroups share a block. They write only the border, which the value's layout has room for.
% set has_parameters = true
% include "common/bindings.wgsl"

struct Parameters {
    border: i32,
    // The 8-byte words in a pixel.
    words: i32,
    blocks: u32,
}

@group(0) @binding(3) var<storage, read_write> output: array<vec2u>;

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = enter(workgroup, args.parameters.blocks);
    let border = args.parameters.border;
    let words = args.parameters.words;
    let width = args.size.x + 2 * border;
    let in_rows = 2 * border * width;
    for (var cell = group.y * 128 + i32(thread); cell < in_rows + 2 * border * args.size.y; cell += 8 * 128) {
        var p: vec2i;
        if cell < in_rows {
            p = vec2i(cell % width, cell / width) - border;
            p.y += select(0, args.size.y, p.y >= 0);
        } else {
            p = vec2i((cell - in_rows) % (2 * border) - border, (cell - in_rows) / (2 * border));
            p.x += select(0, args.size.x, p.x >= 0);
        }
        for (var word = 0; word < words; word++) {
            output[pixel(args.output, group.x, p) * words + word] = vec2u();
        }
    }
}
