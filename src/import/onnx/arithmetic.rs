//! Operators that work on each sample alone, and so keep any arrangement of their input.

use super::array::Array;
use super::call::{Call, Operand};
use super::proto::Element;
use super::view::View;
use crate::error::{Result, bail, ensure};
use crate::import::builder::Builder;
use crate::model::graph::{Binary, Unary, Value};

/// `None` if the operator is not one of these.
pub(super) fn lower(builder: &mut Builder, call: &Call) -> Result<Option<View>> {
    let op = match call.node.op {
        "Add" | "Sum" => Binary::Add,
        "Sub" => Binary::Sub,
        "Mul" => Binary::Mul,
        "Div" => Binary::Div,
        "Min" => Binary::Min,
        "Max" => Binary::Max,
        "PRelu" => Binary::Prelu,
        _ => {
            let Ok(view) = call.view(0) else { return Ok(None) };
            return Ok(unary(builder, call, view.value)?.map(|value| view.of(value)));
        }
    };
    let mut result = call.operand(0)?.clone();
    for place in 1..call.operands.len() {
        result = Operand::Computed(binary(builder, call.name(), op, &result, call.operand(place)?)?);
    }
    let Operand::Computed(view) = result else { bail!(Model, "it needs two inputs") };
    Ok(Some(view))
}

fn unary(builder: &mut Builder, call: &Call, x: Value) -> Result<Option<Value>> {
    let name = call.name();
    let scalar = |place: usize, attribute: &str, default: f32| match *call.numbers(place, attribute)? {
        [] => Ok(default),
        [value] => Ok(value as f32),
        _ => bail!(Model, "its {attribute} must be one number"),
    };
    let value = match call.node.op {
        "Abs" => builder.unary(name, Unary::Abs, x),
        "Erf" => builder.unary(name, Unary::Erf, x),
        "Exp" => builder.unary(name, Unary::Exp, x),
        "Neg" => builder.unary(name, Unary::Neg, x),
        "Sigmoid" => builder.unary(name, Unary::Sigmoid, x),
        "Softplus" => builder.unary(name, Unary::Softplus, x),
        "Sqrt" => builder.unary(name, Unary::Sqrt, x),
        "Tanh" => builder.unary(name, Unary::Tanh, x),
        "Relu" => builder.leaky_relu(name, x, 0.0),
        "LeakyRelu" => builder.leaky_relu(name, x, call.float("alpha", 0.01)),
        "Clip" => builder.clip(name, x, scalar(1, "min", f32::MIN)?, scalar(2, "max", f32::MAX)?),
        "HardSigmoid" => builder.hard_sigmoid(name, x, call.float("alpha", 0.2), call.float("beta", 0.5)),
        "HardSwish" => builder.hard_swish(name, x, 1.0 / 6.0, 0.5),
        "Mish" => builder.mish(name, x),
        "Gelu" => builder.gelu(name, x, call.choice("approximate", &["none", "tanh"])? == "tanh"),
        "Swish" => {
            let scaled = builder.affine(name, x, call.float("alpha", 1.0), 0.0)?;
            let gate = builder.unary(name, Unary::Sigmoid, scaled)?;
            builder.binary(name, Binary::Mul, x, gate)
        }
        "Elu" => {
            let (alpha, negative) = (call.float("alpha", 1.0), builder.clip(name, x, f32::MIN, 0.0)?);
            let curve = builder.unary(name, Unary::Exp, negative)?;
            let (curve, positive) = (builder.affine(name, curve, alpha, -alpha)?, builder.leaky_relu(name, x, 0.0)?);
            builder.binary(name, Binary::Add, curve, positive)
        }
        "Reciprocal" => builder.constant(name, &[1.0]).and_then(|one| builder.binary(name, Binary::Div, one, x)),
        "Pow" => match scalar(1, "exponent", f32::NAN)? {
            0.5 => builder.unary(name, Unary::Sqrt, x),
            1.0 => Ok(x),
            2.0 => builder.binary(name, Binary::Mul, x, x),
            3.0 => {
                builder.binary(name, Binary::Mul, x, x).and_then(|square| builder.binary(name, Binary::Mul, square, x))
            }
            exponent => bail!(Model, "the exponent {exponent} is not supported"),
        },
        "Cast" | "CastLike" => {
            call.disregard(&["saturate", "round_mode"]);
            let to_float = match call.node.op {
                "Cast" => matches!(Element::new(call.integer("to", 0))?, Element::Float(_)),
                _ => call.known(1).map_or(true, Array::is_float),
            };
            ensure!(to_float, Model, "turning a picture into integers is not supported");
            Ok(x)
        }
        "Dropout" => {
            call.disregard(&["ratio", "seed"]);
            ensure!(scalar(2, "training_mode", 0.0)? == 0.0, Model, "it is in training mode");
            Ok(x)
        }
        _ => return Ok(None),
    };
    value.map(Some)
}

fn binary(builder: &mut Builder, name: &str, op: Binary, a: &Operand, b: &Operand) -> Result<View> {
    let (view, array, constant_is_first) = match (a, b) {
        (Operand::Computed(a), Operand::Computed(b)) if a.is_arranged_like(b) => {
            return Ok(a.of(builder.binary(name, op, a.value, b.value)?));
        }
        (Operand::Computed(a), Operand::Computed(b)) => {
            let (a, b) = (a.picture(builder, name)?, b.picture(builder, name)?);
            return builder.binary(name, op, a, b).map(|value| View::new(builder, value));
        }
        (Operand::Computed(view), Operand::Known(array)) => (view, array, false),
        (Operand::Known(array), Operand::Computed(view)) => (view, array, true),
        _ => bail!(Model, "it is not supported with these inputs"),
    };
    let rank = view.shape().len();
    let varies_only_along = |axis: Option<usize>| {
        let is_level = |(index, &side): (usize, &usize)| side == 1 || Some(index + rank - array.shape.len()) == axis;
        array.shape.len() <= rank && array.shape.iter().enumerate().all(is_level)
    };
    let keeps_arrangement = varies_only_along(view.channel_axis(builder));
    ensure!(
        keeps_arrangement || varies_only_along(Some(1)),
        Model,
        "a constant of shape {:?} is not supported: only one number, or one for each channel",
        array.shape
    );
    let x = if keeps_arrangement { view.value } else { view.picture(builder, name)? };
    let constants = array.tensor()?.data;
    let value = if constant_is_first && matches!(op, Binary::Sub | Binary::Div | Binary::Prelu) {
        builder.constant(name, &constants).and_then(|constant| builder.binary(name, op, constant, x))?
    } else {
        builder.with_constants(name, op, x, &constants)?
    };
    Ok(if keeps_arrangement { view.of(value) } else { View::new(builder, value) })
}
