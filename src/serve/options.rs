//! A request's options: those flags that may come from the network, read and described through their own definition.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, FromArgMatches};
use serde::{Deserialize, Serialize};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{
    AdditionalProperties, AnyOfBuilder, ArrayBuilder, ObjectBuilder, Schema, SchemaType, Type,
};

use super::failure::{Kind, Result, require};
use super::tree::Tree;
use super::{model_files, names};
use crate::api::Options;
use crate::flags::json::{FLAGS, fits, takes_pairs};
use crate::flags::options::LocalArgs;
use crate::flags::preset;
use crate::flags::table::{self, Table};
use crate::job::encoder_options::check_listed;
use crate::job::files::shell::quote;
use crate::job::hosted::check_filter;

/// A new flag stays out of the API until it is listed here, once it is known to name no unchecked file.
const ALLOWED: &str = "model scale size fit dedup offline strength grain colour-fix no-colour-fix clip colour tonemap \
    fps slow interp-model scene-threshold half-flow start duration deinterlace field-order half-rate aspect crop filter \
    hwaccel input-fps preset codec crf pix-fmt encoder-option audio audio-codec subtitles burn no-audio no-subtitles \
    precision chunk-frames overwrite extension encoders";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct JobOptions(pub Table);

impl JobOptions {
    /// Refuses what the command line would, and whatever could reach outside the tree.
    pub fn read(&self, tree: &Tree) -> Result<Options> {
        let matches = FLAGS.clone().no_binary_name(true).try_get_matches_from(self.words()?).map_err(table::refusal)?;
        let mut presets = matches.get_raw("preset").into_iter().flatten();
        require!(
            presets.all(|name| preset::built_in(name.as_ref()).is_some()),
            Forbidden,
            "a server's presets are tv, web and archive"
        );
        let options = Options::from(LocalArgs::from_arg_matches(&matches).map_err(table::refusal)?);
        options.check()?;
        let confined =
            check_listed(&options.encoder_options).and(options.filter.as_deref().map_or(Ok(()), check_filter));
        confined.map_err(|error| Kind::Forbidden.because(error))?;
        model_files::check_names(tree, &options)?;
        Ok(options)
    }

    /// The command that does the same in the root.
    pub fn command(&self, input: &Path, output: &Path) -> Result<String> {
        let word = |path: &Path| {
            let is_like_option = path.as_os_str().as_encoded_bytes().starts_with(b"-");
            Path::new(if is_like_option { "." } else { "" }).join(path).into_os_string()
        };
        let words = ["upframe".into(), word(input), "-o".into(), word(output)].into_iter().chain(self.words()?);
        Ok(Vec::from_iter(words.map(|word| quote(&word))).join(" "))
    }

    fn words(&self) -> Result<Vec<OsString>> {
        let mut words = Vec::new();
        for (key, value) in &self.0 {
            let Some(arg) = table::find(&FLAGS, key).filter(|_| !key.contains('-')) else {
                return Err(Kind::Usage.because(format_args!("{key} is not an option; /openapi.json lists them")));
            };
            require!(is_allowed(arg), Forbidden, "{key} is not for a job to choose; give it to `upframe serve`");
            require!(fits(arg, value), Usage, "{key} cannot be {value}");
            words.extend(table::words(arg, value)?.iter().map(|word| names::decode(word).into_os_string()));
        }
        Ok(words)
    }
}

fn is_allowed(arg: &Arg) -> bool {
    ALLOWED.split(' ').any(|name| arg.get_long() == Some(name))
}

fn schema_of(arg: &Arg) -> Schema {
    let scalar = || ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::String, Type::Number]));
    let (help, choices) = (arg.get_help().map(ToString::to_string), arg.get_possible_values());
    if table::is_repeatable(arg) {
        let pairs = takes_pairs(arg).then(|| ObjectBuilder::new().additional_properties(Some(scalar())));
        let forms = AnyOfBuilder::new().description(help).item(scalar()).item(ArrayBuilder::new().items(scalar()));
        return pairs.into_iter().fold(forms, AnyOfBuilder::item).into();
    }
    let schema = match &choices[..] {
        _ if !arg.get_action().takes_values() => ObjectBuilder::new().schema_type(Type::Boolean),
        [] => scalar(),
        _ => ObjectBuilder::new()
            .schema_type(Type::String)
            .enum_values(Some(choices.iter().map(|choice| choice.get_name()))),
    };
    schema.description(help).into()
}

impl utoipa::PartialSchema for JobOptions {
    fn schema() -> RefOr<Schema> {
        let mut schema = ObjectBuilder::new()
            .description(Some("The command line's options, by their long names with `_`"))
            .additional_properties(Some(AdditionalProperties::FreeForm(false)));
        for arg in FLAGS.get_arguments().filter(|arg| is_allowed(arg)) {
            schema =
                table::names(arg).fold(schema, |schema, name| schema.property(name.replace('-', "_"), schema_of(arg)));
        }
        schema.into()
    }
}

impl utoipa::ToSchema for JobOptions {
    fn name() -> std::borrow::Cow<'static, str> {
        "Options".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_devices_options_are_left_out() {
        let left_out: Vec<_> = FLAGS.get_arguments().filter(|arg| !is_allowed(arg)).filter_map(Arg::get_long).collect();
        assert_eq!(left_out, ["device", "workers", "tile", "vram", "kernels"]);
    }
}
