// The part of a value that this tile owns, clamped to the value. Together, the tiles own each pixel once.
struct Parameters {
    // The value's scale as a fraction, and how far it reaches beyond the window.
    up: vec2i,
    down: vec2i,
    beyond: vec2i,
    // For a save, the size of the cut point.
    whole: vec2i,
}

// Windows and their owned parts start on whole pixels of every value, so the division is exact.
fn scaled(source_pixels: vec2i) -> vec2i {
    return source_pixels / args.parameters.down * args.parameters.up;
}

fn in_value(in_window: vec2i, frame_edge: vec2i) -> vec2i {
    return select(clamp(scaled(in_window) + args.parameters.beyond, vec2i(), args.size), frame_edge, in_window < vec2i());
}

fn owned_start() -> vec2i {
    return in_value(tile.owned_start, vec2i());
}

fn owned_end() -> vec2i {
    return in_value(tile.owned_end, args.size);
}
