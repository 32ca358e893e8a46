//! Reads a guest's multipart body: its values, file names and media types.

use bytes::Bytes;
use futures_util::FutureExt;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::extract_args::bytes_to_text;
use crate::connector::Tool;
use crate::connector::compile::PartTypes;
use crate::connector::declaration::BodyType;
use crate::connector::param::ParamFormat;
use crate::model::request::Request;
use crate::model::text::quote;

const MAX_PARTS: usize = 1000;
const MAX_TYPE_BYTES: usize = 128;
const MALFORMED: &str = "the body is not a multipart form that this tool takes";

struct Part {
    name: String,
    filename: Option<String>,
    media_type: Option<String>,
    charset: Option<String>,
    bytes: Bytes,
}

impl Tool {
    /// The parts of a multipart body, as text. File names go straight to their arguments.
    pub(super) fn read_multipart(
        &self,
        request: &Request,
        args: &mut Map<String, Value>,
    ) -> Result<Vec<(String, String)>, String> {
        let (mut found, mut filenames) = (Vec::new(), IndexMap::<&str, Vec<String>>::new());
        for Part { name, filename, bytes, .. } in parse(request).ok_or(MALFORMED)? {
            let format = self.part_format(&name);
            if let Some((template, filename)) = format.and_then(|format| format.filename.as_ref()).zip(filename)
                && let Some(argument) = template.placeholders().next()
            {
                let value = template.captured(&filename).unwrap_or(&filename);
                filenames.entry(argument).or_default().push(value.into());
            }
            let encoding = format.and_then(|format| format.encoding);
            // The parts are re-encoded before sending, so a lossy UTF-8 conversion would corrupt binary data.
            if encoding.is_none() && str::from_utf8(&bytes).is_err() {
                return Err(MALFORMED.into());
            }
            found.push((name, bytes_to_text(&bytes, encoding)));
        }
        for (argument, mut names) in filenames {
            let are_same = names.windows(2).all(|pair| pair[0] == pair[1]);
            if !are_same && args.contains_key(argument) {
                return Err(format!("{}: it names every file, so their names cannot differ", quote(argument)));
            }
            args.entry(argument).or_insert(if are_same { names.swap_remove(0).into() } else { names.into() });
        }
        Ok(found)
    }

    /// The guest's own media types that its parts may keep. None may make the upstream read another value than the
    /// one that was checked. Under a `where` (`is_limited`), a declared type also stays as it is.
    pub(super) fn part_types(&self, request: &Request, is_limited: bool) -> PartTypes {
        let mut types = PartTypes::new();
        if self.body.as_ref().is_none_or(|body| body.kind != BodyType::Multipart) {
            return types;
        }
        for Part { name, media_type, charset, .. } in parse(request).unwrap_or_default() {
            let format = self.part_format(&name);
            let is_file = format.is_some_and(|format| format.filename.is_some());
            let is_declared = format.is_some_and(|format| format.content_type.is_some());
            let may_choose = if is_file { !(is_limited && is_declared) } else { !is_limited && !is_declared };
            // A nested multipart could hold other parts. `octet-stream` is what a client sends when it does not know.
            let is_kept =
                |kind: &String| may_choose && !kind.starts_with("multipart/") && kind != "application/octet-stream";
            let kept = media_type.filter(is_kept).map(|kind| match charset.filter(|_| is_file && !is_limited) {
                Some(charset) => format!("{kind}; charset={charset}"),
                None => kind,
            });
            types.entry(name).or_default().push(kept);
        }
        types
    }

    fn part_format(&self, name: &str) -> Option<&ParamFormat> {
        self.params.values().find(|param| param.name == name).map(|param| &param.format)
    }
}

fn parse(request: &Request) -> Option<Vec<Part>> {
    let plain = |text: &str| {
        let is_token = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/+-._".contains(&byte));
        (is_token && (1..=MAX_TYPE_BYTES).contains(&text.len())).then(|| text.to_ascii_lowercase())
    };
    let read = async {
        let body = futures_util::stream::iter([Ok::<_, multer::Error>(request.body.clone())]);
        let mut parts = multer::Multipart::new(body, multer::parse_boundary(request.header("content-type")).ok()?);
        let mut found = Vec::new();
        while let Some(part) = parts.next_field().await.ok().filter(|_| found.len() <= MAX_PARTS)? {
            found.push(Part {
                name: part.name()?.into(),
                filename: part.file_name().map(String::from),
                media_type: part.content_type().and_then(|kind| plain(kind.essence_str())),
                charset: part.content_type().and_then(|kind| plain(kind.get_param("charset")?.as_str())),
                bytes: part.bytes().await.ok()?,
            });
        }
        Some(found)
    };
    read.now_or_never().flatten()
}
