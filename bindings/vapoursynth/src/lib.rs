//! upframe as a VapourSynth plugin: `core.upframe.Upscale` and `core.upframe.Interpolate`.

mod arguments;
mod filter;
mod format;
mod host;
mod timeline;

use arguments::{INTERPOLATE, UPSCALE};
use filter::ClipFilter;
use host::Function;

static FUNCTIONS: [Function; 2] = [
    Function {
        name: c"Upscale",
        arguments: || arguments::declaration(UPSCALE),
        create: |call| ClipFilter::create(arguments::upscaling(call.arguments)?, call),
    },
    Function {
        name: c"Interpolate",
        arguments: || arguments::declaration(INTERPOLATE),
        create: |call| ClipFilter::create(arguments::interpolation(call.arguments)?, call),
    },
];
