// Copies the part of a value that this tile owns to its place in a cut point. A workgroup covers 32 x 4 pixels
// of one block of the cut point. Each read is checked against the value, and each write against the cut point.
% set has_parameters = true
% include "common/bindings.wgsl"
% include "reduce/ownership.wgsl"

const GROUPS = {{ output.element.lanes // 4 }}u;

alias stored4 = vec4<{{ "f16" if output.element.half else "f32" }}>;

@group(0) @binding(3) var<storage, read_write> output: array<stored4>;

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = enter(workgroup, {{ (channels - 1) // output.element.lanes + 1 }}u);
    let corner = group.yz * vec2i(32, 4);
    let start = owned_start();
    let end = owned_end();
    let origin = scaled(tile.window);
    for (var cell = thread; cell < 128u * GROUPS; cell += 128u) {
        let p = corner + vec2i(vec2u(cell / GROUPS % 32u, cell / (32u * GROUPS)));
        let g = group.x * i32(GROUPS) + i32(cell % GROUPS);
        if all(p >= start) && all(p < end) && all(vec2u(origin + p) < vec2u(args.parameters.whole)) && 4 * g < {{ channels }} {
            output[place(args.output, GROUPS, origin + p, g)] = stored4(input[place(args.input, {{ input.element.lanes // 4 }}u, p, g)]);
        }
    }
}
