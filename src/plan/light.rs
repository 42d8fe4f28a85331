//! The nodes that convert primaries to BT.709's, and HDR to SDR. The formulas are those of BT.2100 and BT.2390.

use super::graph::Graph;
use crate::frame::{Light, Transfer};
use crate::model::graph::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::model::graph::{Unary, Value};

/// The light that becomes SDR's white, in cd/m²: the reference white of BT.2408.
const WHITE: f32 = 203.0;
const TELEVISION_GAMMA: f32 = 2.4;

const PQ_PEAK: f32 = 10_000.0;
const PQ_M: [f32; 2] = [2610.0 / 16384.0, 2523.0 / 32.0];
const PQ_C: [f32; 3] = [3424.0 / 4096.0, 2413.0 / 128.0, 2392.0 / 128.0];

/// HLG's reference display, with its gamma.
const HLG_PEAK: f32 = 1000.0;
const HLG_GAMMA: f32 = 1.2;
const HLG: [f32; 3] = [0.178_832_77, 0.284_668_92, 0.559_910_7];

/// Where sRGB's straight part ends, as a signal, and its slope.
const SRGB_TOE: [f32; 2] = [0.04045, 12.92];

/// Keeps logarithms and quotients finite, and is black in any format.
const TINY: f32 = 1e-12;

impl Graph {
    /// Colours outside BT.709 are clipped.
    pub(super) fn in_bt709(&mut self, signal: Value, Light { transfer, to_bt709 }: Light) -> Value {
        let linear = match transfer {
            Transfer::Gamma(gamma) => self.power(signal, gamma),
            Transfer::Srgb => self.srgb_light(signal),
            Transfer::Pq { peak } => {
                let signal = self.clamped(signal);
                let light = self.pq_light(signal);
                self.tone_mapped(light, peak)
            }
            Transfer::Hlg => {
                let light = self.hlg_light(signal);
                self.tone_mapped(light, HLG_PEAK)
            }
        };
        let channels = to_bt709.map(|row| self.dot(linear, row));
        let linear = self.concat("frame", &channels);
        let converted = match transfer {
            Transfer::Gamma(gamma) => self.power(linear, gamma.recip()),
            Transfer::Srgb => self.srgb_signal(linear),
            Transfer::Pq { .. } | Transfer::Hlg => {
                let linear = self.clamped(linear);
                return self.power(linear, TELEVISION_GAMMA.recip());
            }
        };
        let below_black = self.with_constant(Min, signal, 0.0);
        self.binary(Add, converted, below_black)
    }

    /// From cd/m² to shares of SDR's white. The brightest channel goes through the EETF, and the others keep their
    /// ratios to it, so that hues stay.
    fn tone_mapped(&mut self, light: Value, peak: f32) -> Value {
        if peak <= WHITE {
            return self.with_constant(Div, light, WHITE);
        }
        let top = pq_signal(WHITE) / pq_signal(peak);
        let knee = 1.5 * top - 0.5;
        let [red, green, blue] = [0, 1, 2].map(|channel| self.picked(light, &[channel]));
        let brightest = [green, blue].into_iter().fold(red, |most, other| self.binary(Max, most, other));
        let brightest = self.with_constant(Max, brightest, TINY);
        let signal = self.pq_signal(brightest);
        let signal = self.with_constants(signal, [(Div, pq_signal(peak)), (Min, 1.0)]);
        // Hermite's spline from the knee, as a polynomial in `t`.
        let t = self.with_constants(signal, [(Sub, knee), (Max, 0.0), (Div, 1.0 - knee)]);
        let (run, rise) = (1.0 - knee, top - knee);
        let spline = self.with_constants(t, [(Mul, run - 2.0 * rise), (Add, 3.0 * rise - 2.0 * run)]);
        let (run, straight) = (self.constant(run), self.with_constant(Min, signal, knee));
        let spline = self.multiply_add(spline, t, run);
        let mapped = self.multiply_add(spline, t, straight);
        let mapped = self.with_constant(Mul, mapped, pq_signal(peak));
        let mapped = self.pq_light(mapped);
        let gain = self.binary(Div, mapped, brightest);
        let gain = self.with_constant(Div, gain, WHITE);
        self.binary(Mul, light, gain)
    }

    fn pq_light(&mut self, signal: Value) -> Value {
        let root = self.power(signal, PQ_M[1].recip());
        let above = self.with_constant(Sub, root, PQ_C[0]);
        let below = self.with_constants(root, [(Mul, -PQ_C[2]), (Add, PQ_C[1])]);
        let ratio = self.binary(Div, above, below);
        let share = self.power(ratio, PQ_M[0].recip());
        self.with_constant(Mul, share, PQ_PEAK)
    }

    fn pq_signal(&mut self, light: Value) -> Value {
        let share = self.with_constant(Div, light, PQ_PEAK);
        let root = self.power(share, PQ_M[0]);
        let [above, below] = [(PQ_C[1], PQ_C[0]), (PQ_C[2], 1.0)]
            .map(|(slope, start)| self.with_constants(root, [(Mul, slope), (Add, start)]));
        let ratio = self.binary(Div, above, below);
        self.power(ratio, PQ_M[1])
    }

    fn hlg_light(&mut self, signal: Value) -> Value {
        let [a, b, c] = HLG;
        // Each part is constant over the other's range.
        let low = self.with_constants(signal, [(Max, 0.0), (Min, 0.5)]);
        let low = self.binary(Mul, low, low);
        let high = self.with_constants(signal, [(Max, 0.5), (Sub, c), (Div, a)]);
        let high = self.unary(Unary::Exp, high);
        let high = self.with_constant(Add, high, b - 1.0);
        let scene = self.weighted_sum([(low, 1.0 / 3.0), (high, 1.0 / 12.0)]);
        let luminance = self.dot(scene, [0.2627, 0.6780, 0.0593]);
        let gain = self.power(luminance, HLG_GAMMA - 1.0);
        let gain = self.with_constant(Mul, gain, HLG_PEAK);
        self.binary(Mul, scene, gain)
    }

    fn srgb_light(&mut self, signal: Value) -> Value {
        let [end, slope] = SRGB_TOE;
        let toe = self.with_constants(signal, [(Max, 0.0), (Min, end), (Sub, end), (Div, slope)]);
        let curve = self.with_constants(signal, [(Max, end), (Add, 0.055), (Div, 1.055)]);
        let curve = self.power(curve, 2.4);
        self.binary(Add, toe, curve)
    }

    fn srgb_signal(&mut self, light: Value) -> Value {
        let [end, slope] = SRGB_TOE;
        let toe = self.with_constants(light, [(Mul, slope), (Max, 0.0), (Min, end), (Sub, end + 0.055)]);
        let curve = self.with_constant(Max, light, end / slope);
        let curve = self.power(curve, 1.0 / 2.4);
        self.weighted_sum([(toe, 1.0), (curve, 1.055)])
    }

    /// Values below zero count as zero.
    fn power(&mut self, value: Value, exponent: f32) -> Value {
        let positive = self.with_constant(Max, value, TINY);
        let logarithm = self.unary(Unary::Log, positive);
        let logarithm = self.with_constant(Mul, logarithm, exponent);
        self.unary(Unary::Exp, logarithm)
    }
}

fn pq_signal(light: f32) -> f32 {
    let root = (light / PQ_PEAK).powf(PQ_M[0]);
    ((PQ_C[0] + PQ_C[1] * root) / (1.0 + PQ_C[2] * root)).powf(PQ_M[1])
}
