// Writing a stored value. Callers keep `p` inside it and `g` inside its blocks.
% set groups = output.element.lanes // 4
alias stored4 = vec4<{{ "f16" if output.element.half else "f32" }}>;

// Lanes past the last channel become zero: a convolution multiplies them by zero weights, which
// would not remove a NaN.
fn masked(g: i32, value: real4) -> stored4 {
% if channels % output.element.lanes
    return select(stored4(), stored4(value), 4 * g + vec4i(0, 1, 2, 3) < vec4i({{ channels }}));
% else
    return stored4(value);
% endif
}

// Group `g` of a value that is computed four channels at a time.
fn sliced(p: vec2i, g: i32, sum: real4) -> stored4 {
    return masked(g, value0(p, {{ "min(g, " ~ (channels - 1) // 4 ~ ")" if channels % output.element.lanes else "g" }}, sum)[0]);
}

% if paired
@group(0) @binding(3) var<storage, read_write> output: array<vec4u>;

// Groups `g` and `g + 1`, for an even `g`, in one 16-byte write.
fn store_pair(p: vec2i, g: i32, first: stored4, second: stored4) {
    output[place(args.output, {{ groups }}u, p, g) / 2u] = vec4u(bitcast<vec2u>(first), bitcast<vec2u>(second));
}
% else
@group(0) @binding(3) var<storage, read_write> output: array<stored4>;

fn store(p: vec2i, g: i32, value: stored4) {
    output[place(args.output, {{ groups }}u, p, g)] = value;
}
% endif
