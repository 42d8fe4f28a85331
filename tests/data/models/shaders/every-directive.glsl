// Doubles the luma, then maps each channel through a table that inverts it.

//!DESC twice the luma
//!HOOK LUMA
//!BIND HOOKED
//!SAVE WIDE
//!WIDTH HOOKED.w 2 *
//!HEIGHT LUMA.height 2 *
//!COMPONENTS 1
//!WHEN OUTPUT.w LUMA.w / 1.2 > OUTPUT.h NATIVE_CROPPED.h < ! *
vec4 hook() {
    return HOOKED_tex(HOOKED_pos - 0.25 * HOOKED_pt);
}

//!HOOK LUMA
//!BIND WIDE
//!WIDTH WIDE.w
//!HEIGHT WIDE.h
//!OFFSET 0.5 0.5
vec4 hook() {
    return WIDE_texOff(0);
}

//!HOOK OUTPUT
//!BIND HOOKED
//!BIND INVERSE
//!OFFSET ALIGN
#define LOOK_UP(level) texture(INVERSE, vec2(0.25 + 0.5 * level, 0.5)).x
vec4 hook() {
    vec4 colour = HOOKED_texOff(0);
    return vec4(LOOK_UP(colour.r), LOOK_UP(colour.g), LOOK_UP(colour.b), 1.0);
}

//!TEXTURE INVERSE
//!SIZE 2 1
//!FORMAT r8
//!FILTER LINEAR
//!BORDER CLAMP
ff00
