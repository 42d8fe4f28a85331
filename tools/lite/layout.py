"""What pairs.py writes and train.py reads."""

SMALL = 256
# Lanczos's errors are kept for squares of this many small pixels.
CELL = 8
# One .npy file each, with a row for each pair: the type and the shape of a row.
ARRAYS: dict[str, tuple[str, tuple[int, ...]]] = {
    "small": ("float16", (SMALL, SMALL, 3)),
    "large": ("uint8", (SMALL, SMALL, 12)),
    "lanczos": ("float32", (2, SMALL // CELL, SMALL // CELL)),
    "compressed": ("bool", ()),
}
TO_YUV = ((0.2126, 0.7152, 0.0722), (-0.1146, -0.3854, 0.5), (0.5, -0.4542, -0.0458))
