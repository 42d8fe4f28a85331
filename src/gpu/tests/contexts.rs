use super::graphs::compact;
use super::*;
use crate::error::ErrorKind;
use crate::gpu::device::{DiskCache, Purpose, View};
use crate::gpu::run::{Recorder, tune};

const SIZE: Size = Size::new(40, 24);

fn recipe() -> Recipe {
    upscaling(&compact(2, 16, SIZE), SIZE)
}

#[test]
fn a_buffer_or_view_is_refused_by_another_context() {
    let other = Context::open(0).unwrap();
    let buffer = View::allocate(&CONTEXT, Purpose::Storage, 1024).unwrap();
    let view = buffer.part(256, 256).unwrap();
    drop(buffer);
    view.write(&CONTEXT, &[1; 256]).expect("a view keeps its buffer alive");
    assert!(view.part(128, 256).is_err());

    let own = View::allocate(&other, Purpose::Storage, 256).unwrap();
    let attempts = [
        view.write(&other, &[1; 256]),
        view.binding(&other, 0).map(drop),
        Recorder::new(&other, 1.0).unwrap().copy(&view, &own),
    ];
    assert!(
        attempts
            .iter()
            .all(|attempt| attempt.as_ref().is_err_and(|cause| cause.to_string().contains("does not own it")))
    );
    other.healthy().unwrap();
}

#[test]
fn engines_on_one_context_and_on_two_run_at_once_and_agree() {
    let (recipe, form, other) = (recipe(), forms()[0], Context::open(0).unwrap());
    let pictures: Vec<Picture> = (0..6).map(|seed| still(&noise(recipe.source, seed))).collect();
    let run = |contexts: &[&Context]| {
        let devices: Vec<_> = contexts.iter().map(|&context| (context.clone(), form)).collect();
        let settings = Settings { tile: Some(20), workers: Some(1), ..Settings::default() };
        let (engine, mut renderers) = Engine::with_forms(&devices, &recipe, &settings).unwrap();
        pictures
            .iter()
            .flat_map(|picture| all_samples(&render_on(&engine, &mut renderers, picture)))
            .collect::<Vec<_>>()
    };
    let alone = run(&[&CONTEXT]);
    let choices: [&[&Context]; 4] = [&[&CONTEXT], &[&CONTEXT], &[&other], &[&CONTEXT, &other]];
    std::thread::scope(|scope| {
        for job in choices.map(|contexts| scope.spawn(|| run(contexts))) {
            assert!(job.join().unwrap() == alone);
        }
    });
}

#[test]
fn a_lost_device_is_an_error_and_leaves_finished_frames_whole() {
    let (recipe, context) = (recipe(), Context::open(0).unwrap());
    let (engine, mut renderers) =
        Engine::with_forms(&[(context.clone(), Form::Single)], &recipe, &Settings::default()).unwrap();
    let picture = still(&noise(recipe.source, 1));
    let finished = render_on(&engine, &mut renderers, &picture);
    let before = all_samples(&finished);
    assert_eq!(
        renderers[0].render(&[(&picture, &engine.canvas())], 0, &|| true).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    assert!(all_samples(&render_on(&engine, &mut renderers, &picture)) == before);
    context.lose();
    for picture in [picture, still(&noise(recipe.source, 2))] {
        assert_eq!(
            renderers[0].render(&[(&picture, &engine.canvas())], 0, &|| false).unwrap_err().kind(),
            ErrorKind::DeviceLost
        );
    }
    assert!(all_samples(&finished) == before);
}

#[test]
fn tuned_shapes_are_kept_unless_the_file_is_damaged_or_names_a_foreign_shape() {
    let plan = Arc::new(plan(&recipe(), forms()[0], ROOMY));
    let classes = || plan.steps().filter_map(|step| step.class());
    assert!(tune::search(&CONTEXT, &plan, &Shapes::new(), 1).unwrap().is_empty(), "a short job is not tuned");
    let found = tune::search(&CONTEXT, &plan, &Shapes::new(), u64::MAX).unwrap();
    assert!(classes().all(|class| found.contains_key(&class)));

    let folder = tempfile::tempdir().unwrap();
    let disk_cache = DiskCache::at(folder.path());
    let remembered = || tune::remembered(&disk_cache, CONTEXT.workgroup_limits(), classes());
    tune::remember(&disk_cache, &found);
    assert_eq!(remembered(), found);

    let file = folder.path().join("shapes");
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[50] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    assert!(remembered().is_empty());
    tune::remember(&disk_cache, &found);
    assert_eq!(remembered(), found);

    tune::remember(&disk_cache, &found.iter().map(|(class, shape)| (*class, Shape { rows: 99, ..*shape })).collect());
    assert!(remembered().is_empty());
}

/// Software devices are never discrete, so no job in these tests takes that branch.
#[test]
fn light_work_on_a_discrete_card_gets_more_workers_even_if_it_needs_no_memory() {
    let workers = crate::gpu::budget::usual_workers;
    assert_eq!([0, 100 << 20, 500 << 20, 2 << 30].map(|bytes| workers(true, 0.0, bytes)), [4, 4, 3, 2]);
    assert_eq!([workers(false, 0.0, 0), workers(true, 2e12, 100 << 20)], [2, 2]);
}
