//! `env` and `exec`: the source by itself, with no session.

use std::{collections::BTreeMap, ffi::OsString, io::ErrorKind};

use serde_json::json;

use super::{
    console::{Console, clean, count},
    context,
    context::App,
};
use crate::{
    commands::exec,
    env::{Declared, Source},
    failure::{Failure, Result},
    observe::{session_here, sources},
    roll::tools::launcher::Order,
    secrecy::{fingerprints, without_value},
};

#[derive(clap::Args)]
pub struct ExecArgs {
    /// If the keys cannot be read, warn and run it without them
    #[arg(long)]
    anyway: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub async fn show(app: &App, console: &Console) -> Result<u8> {
    let session = session_here(&app.site, &app.settings).await?;
    let source = session.source.ok_or_else(sources::no_source)?;
    // Each file is read by itself, to tell which one a name comes from.
    let apart = |layer: &Source| match layer.files() {
        [] => vec![layer.clone()],
        files => files.iter().map(|file| Source::Files(vec![file.clone()])).collect(),
    };
    let layers: Vec<_> = source.layers().iter().flat_map(apart).collect();
    let (mut declared, mut origins) = (Declared::default(), BTreeMap::new());
    for layer in &layers {
        let mut own = sources::read(layer).await?;
        if own.values.is_empty() && layers.len() > 1 {
            own.warn_of_empty_layer(layer.files().first().cloned());
        }
        origins.extend(own.values.names().map(|name| (name.to_owned(), layer.label())));
        declared.overlay(&own);
    }
    let fingerprints = fingerprints(&declared.values);
    if console.is_json() {
        let warnings: Vec<_> = declared.warnings.iter().map(|warning| {
            json!({"line": warning.line, "reason": warning.reason.to_string(), "file": warning.file.as_ref().map(|file| file.to_string_lossy())})
        }).collect();
        console.json(json!({"source": source.to_string(), "fingerprints": fingerprints, "layers": origins, "warnings": warnings}));
        return Ok(0);
    }
    console.say(&format!("{source} declares {}.", count(fingerprints.len(), "name")));
    let width = fingerprints.keys().map(String::len).max().unwrap_or_default().min(40);
    for (name, fingerprint) in &fingerprints {
        let line = if layers.len() > 1 {
            format!("{name:width$}  {}", origins[name])
        } else {
            name.clone()
        };
        console.print(&format!("{fingerprint}  {}", clean(&line)));
    }
    if let Some(handover) =
        session.handover.filter(|it| it.deployment.source.as_ref() == Some(&source))
    {
        context::announce_rule(app, handover.rule, console);
    }
    declared.warnings.iter().for_each(|warning| console.warning(sources::locate(warning, &source)));
    Ok(0)
}

pub async fn exec(args: ExecArgs, app: Result<App>, console: &Console) -> Result<u8> {
    let current = async {
        let app = app?;
        let env = exec::environment(&app.site, &app.settings, console).await?;
        app.site.tmux.recorder.iter().for_each(|recorder| drop(recorder.finish()));
        Ok::<_, Failure>(env)
    };
    let env = match current.await {
        Err(failure) if args.anyway => {
            console.complain(
                "warning",
                &format!("{}, so it starts on this shell's values", failure.cause),
            );
            std::env::vars_os().collect()
        }
        env => env?,
    };
    let order = Order { cwd: ".".into(), env, argv: args.command, umask: None };
    let error = order.exec();
    console.error(&Failure::fault(
        format!("cannot run {}: {error}", without_value(&order.argv[0])),
        "check its name, and PATH",
    ));
    // As a shell would.
    Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}
