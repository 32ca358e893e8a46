//! Lists the built-in connectors, and turns their YAML into JSON, which a start reads ten times as fast.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=config/connectors");
    #[cfg(feature = "gateway")]
    built_in::write_list()?;
    Ok(())
}

#[cfg(feature = "gateway")]
mod built_in {
    use std::error::Error;
    use std::path::Path;
    use std::{env, fs};

    use serde_json::Value;

    /// Writes `BUILT_IN` for `src/catalog/built_in.rs`, whose tests compare it with the files.
    pub fn write_list() -> Result<(), Box<dyn Error>> {
        let mut files = Vec::new();
        for entry in fs::read_dir("config/connectors")? {
            files.extend(Some(entry?.path()).filter(|path| path.extension().is_some_and(|it| it == "yaml")));
        }
        files.sort();
        let mut list = format!("pub(super) static BUILT_IN: [BuiltIn; {}] = [\n", files.len());
        for file in &files {
            list += &entry(file).map_err(|error| format!("{}: {error}", file.display()))?;
        }
        Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("built_in.rs"), list + "];\n")?)
    }

    fn entry(file: &Path) -> Result<String, Box<dyn Error>> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false, },
        };
        let declared: Value = serde_saphyr::from_str_with_options(&fs::read_to_string(file)?, options)?;
        let id = declared["id"].as_str().ok_or("it has no `id`")?;
        let seconds = humantime::parse_duration(declared["timeout"].as_str().unwrap_or("0s"))?.as_secs();
        let secrets = items(&declared["auth"]["fields"]).filter(|field| field["type"] == "secret");
        let variables = secrets.flat_map(|field| [&field["env"]].into_iter().chain(items(&field["also_env"])));
        let variables = Vec::from_iter(variables.filter_map(Value::as_str));
        Ok(format!("built_in!({id:?}, {variables:?}, {seconds}, {:?}),\n", declared.to_string()))
    }

    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
}
