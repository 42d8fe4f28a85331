//! Chooses a device's kernels by trying them: most devices that this runs on are ones that it was never tested on.

mod miniature;
mod record;
mod self_test;
mod speed;

use super::batch;
use super::device::Context;
use super::settings::{Kernels, Precision, Settings};
use crate::error::{ErrorKind, Result, bail, ensure};
use crate::events;
use crate::plan::form::Form;
use crate::plan::{Budget, Recipe};
use miniature::Job;
use record::remembered;
pub(crate) use self_test::Reference;

/// Matrix units beat plain arithmetic by more than this only if they are real, and then on any network.
const CLEAR_GAIN: f64 = 2.0;

/// The portable form must be this much faster to be taken, so that noise does not choose.
const ADVANTAGE: f64 = 1.1;

/// The fastest form that the settings allow and that works. A driver can lose the device over a
/// kernel that it cannot compile, so the context may be a new one.
pub(super) fn choose_form(
    context: &Context,
    recipe: &Recipe,
    settings: &Settings,
    budget: Budget,
    reference: Reference,
) -> Result<(Context, Form)> {
    let forms = allowed_forms(context, recipe, settings)?;
    // A CPU emulates matrices more slowly than it does plain arithmetic, and the tests run on its driver.
    if context.info().software {
        let form = forms.iter().find(|form| form.matrices().is_none()).unwrap_or(&forms[0]);
        return Ok((context.clone(), *form));
    }
    try_forms(context, &forms, recipe, settings, budget, reference)
}

/// The likely fastest comes first.
fn allowed_forms(context: &Context, recipe: &Recipe, settings: &Settings) -> Result<Vec<Form>> {
    let (info, matrix) = (context.info(), context.matrix_form());
    if settings.kernels == Kernels::Matrix {
        ensure!(
            settings.precision == Precision::F16,
            Usage,
            "matrix kernels compute in f16; leave out --precision f32 or --kernels matrix"
        );
        let Some(form) = matrix else {
            bail!(Gpu, "{} has no matrix units that upframe can use; leave out --kernels matrix", info.name)
        };
        return Ok(vec![form]);
    }
    let has_models = !recipe.stages.is_empty() || recipe.interpolator.is_some();
    let half = has_models && settings.precision == Precision::F16 && info.f16;
    let matrix = matrix.filter(|_| half && settings.kernels == Kernels::Auto);
    Ok(matrix.into_iter().chain(half.then_some(Form::Half)).chain([Form::Single]).collect())
}

/// The first of the forms that suits. The last one's failure is the job's.
pub(super) fn try_forms(
    context: &Context,
    forms: &[Form],
    recipe: &Recipe,
    settings: &Settings,
    budget: Budget,
    reference: Reference,
) -> Result<(Context, Form)> {
    context.healthy()?;
    let (passes, mut working) = (recipe.passes()?, context.clone());
    for (index, &form) in forms.iter().enumerate() {
        // The speed comes first, since it decides the batches and so the kernels' shapes.
        let speed = speed::known(&working, form);
        let job = |form| {
            let plans = batch::plans(&[(working.clone(), form)], &passes, budget, settings)?.remove(0);
            Job::new(&working, form, recipe, &plans, budget)
        };
        let (own, rival) = (job(form)?, forms.get(index + 1).copied());
        let suits = || {
            let speed = speed?;
            remembered(&working, ("self-test", &own.identity), || self_test::verify(&own, reference))?;
            let Some(rival) = rival.filter(|_| form.matrices().is_some()) else { return Ok(true) };
            // Some drivers emulate the matrices that they advertise. A rival that cannot be timed does not count.
            let gain = speed::known(&working, rival).and_then(|theirs| match speed / theirs {
                gain @ CLEAR_GAIN.. => Ok(gain),
                _ => remembered(&working, ("gain", &own.identity), || speed::gain(&own, &job(rival)?)),
            });
            working.healthy().map(|()| gain.map_or(true, |gain| gain * ADVANTAGE >= 1.0))
        };
        let name = &context.info().name;
        match suits() {
            Ok(true) => return Ok((working, form)),
            Ok(false) => log::debug!("{form} are slower than plain arithmetic on {name}"),
            Err(cause) if !matches!(cause.kind(), ErrorKind::Gpu | ErrorKind::DeviceLost) => return Err(cause),
            Err(cause) if rival.is_none() => {
                return Err(cause.within(format_args!("kernels with {form} fail on {name}")));
            }
            Err(cause) => events::warn!("kernels with {form} do not work on {name}, so slower ones are used: {cause}"),
        }
        if working.healthy().is_err() {
            working = working.reopen()?;
        }
    }
    bail!(Internal, "there is no form to try")
}

/// How one form does on a plain network.
pub(crate) struct FormReport {
    pub form: String,
    /// The PSNR against the reference in dB, and the speed in FLOP/s.
    pub outcome: Result<(f64, f64)>,
}

/// Tries every form that the device has, afresh.
pub(crate) fn try_all(context: &Context, reference: Reference) -> Vec<FormReport> {
    let (info, mut working) = (context.info(), context.clone());
    let matrices = info.matrices.iter().copied().map(Form::Matrix);
    let mut trial = |form| {
        if working.healthy().is_err() {
            working = working.reopen()?;
        }
        let recipe = speed::plain_network(&working);
        let job = speed::job(&working, form, &recipe)?;
        Ok((self_test::verify(&job, reference)?, speed::measure(&job)?))
    };
    let forms = matrices.chain(info.f16.then_some(Form::Half)).chain([Form::Single]);
    forms.map(|form| FormReport { form: form.to_string(), outcome: trial(form) }).collect()
}
