//! `upframe doctor`

use std::env::consts::{ARCH, OS};
use std::fmt::Write;

use serde_json::{Value, json};

use super::devices;
use super::output::print;
use crate::error::Result;
use crate::job::runtime::doctor::{self, DeviceReport, FormReport, Report};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Try every device, form of the kernels and encoder, and print a report to paste into a bug
#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    log::info!("trying the devices and encoders, which takes some seconds");
    let report = doctor::examine()?;
    print(if args.json { format!("{}\n", as_json(&report)) } else { as_text(&report) })
}

fn as_text(Report { ffmpeg, cpu, devices, why_no_gpu, encoders }: &Report) -> String {
    let mut text = format!("upframe {VERSION} on {OS} {ARCH}, FFmpeg {ffmpeg}\nCPU: {cpu}\n\n");
    for (number, DeviceReport { info, opened }) in devices.iter().enumerate() {
        text += &devices::as_text(number, info);
        let (budget, forms) = match opened {
            Ok(opened) => opened,
            Err(cause) => {
                _ = writeln!(text, "   FAILED: {cause}");
                continue;
            }
        };
        budget.iter().for_each(|bytes| _ = writeln!(text, "   jobs use up to {} MiB", bytes >> 20));
        for FormReport { form, outcome } in forms {
            _ = match outcome {
                Ok((psnr, speed)) => writeln!(text, "   {form:<38}right ({psnr:.0} dB){:>10.1} GFLOP/s", speed / 1e9),
                Err(cause) => writeln!(text, "   {form:<38}FAILED: {cause}"),
            };
        }
    }
    why_no_gpu.iter().for_each(|reason| _ = writeln!(text, "No GPU was found. {reason}"));
    text += "\nEncoders\n";
    for (name, outcome) in encoders {
        _ = match outcome {
            Ok(bits) => writeln!(text, "   {name:<20}works, at {bits} bits"),
            Err(cause) => writeln!(text, "   {name:<20}no: {}", reason(&cause.to_string())),
        };
    }
    text
}

/// Without the trial's file and format before it, and the advice after it.
fn reason(message: &str) -> &str {
    let fault = message.split_once("options: ").map_or(message, |(_, fault)| fault);
    fault.split("; it needs").next().unwrap_or(fault)
}

fn as_json(Report { ffmpeg, cpu, devices, why_no_gpu, encoders }: &Report) -> Value {
    let form = |FormReport { form, outcome }: &FormReport| {
        // Equal pictures have no finite PSNR, which JSON needs.
        let (psnr, gflops) = outcome.as_ref().ok().map(|(psnr, speed)| (psnr.min(99.0), speed / 1e9)).unzip();
        json!({ "form": form, "psnr": psnr, "gflops": gflops, "error": failure(outcome) })
    };
    let device = |(number, DeviceReport { info, opened }): (usize, &DeviceReport)| {
        let mut device = devices::as_json(number, info);
        device["budget_bytes"] = json!(opened.as_ref().ok().and_then(|(budget, _)| *budget));
        device["forms"] = opened.iter().flat_map(|(_, forms)| forms).map(form).collect();
        device["error"] = json!(failure(opened));
        device
    };
    let encoder = |(name, outcome): &(String, Result<u8>)| json!({ "name": name, "bits": outcome.as_ref().ok(), "error": failure(outcome).as_deref().map(reason) });
    json!({
        "version": VERSION, "os": OS, "arch": ARCH, "ffmpeg": ffmpeg, "cpu": cpu, "why_no_gpu": why_no_gpu,
        "devices": devices.iter().enumerate().map(device).collect::<Value>(),
        "encoders": encoders.iter().map(encoder).collect::<Value>(),
    })
}

fn failure<T>(outcome: &Result<T>) -> Option<String> {
    outcome.as_ref().err().map(ToString::to_string)
}
