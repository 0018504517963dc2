//! Finds which of a crate's modules use which, from the paths in their source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use regex_lite::Regex;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Item, ItemMod};

type Segments = Vec<String>;

/// One module's use of something that another defines. Both paths start with `crate`.
pub struct Import {
    pub from: Segments,
    pub to: Segments,
    written: Segments,
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to, written] = [&self.from, &self.to, &self.written].map(|it| it.join("::"));
        write!(f, "{from} -> {to}, by `{written}`")
    }
}

#[derive(Default)]
struct Module {
    /// The module whose file holds this one. That is itself, unless it is written inline.
    file: Segments,
    defined: BTreeSet<String>,
    /// The path behind each name that a `use` brings in.
    used: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path that is written in it.
    paths: Vec<WrittenPath>,
}

struct WrittenPath {
    segments: Segments,
    /// The name after `as`, or else the last segment.
    name: String,
}

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Segments, Module>,
    /// The module that defines each `macro_rules!` macro. `#[macro_export]` puts it at the root.
    macros: BTreeMap<String, Segments>,
}

/// The imports between the files of the crate whose root is this file. Unit tests are left out.
pub fn of_crate(root: &Path) -> Vec<Import> {
    let mut krate = Crate::default();
    krate.read_file(&["crate".to_owned()], root, &root.with_file_name(""));
    let mut imports = Vec::new();
    for (path, module) in &krate.modules {
        for WrittenPath { segments, .. } in &module.paths {
            let Some(target) = krate.resolve(path, segments, 0) else { continue };
            let (from, to) = (module.file.clone(), krate.modules[&target].file.clone());
            imports.extend((from != to).then(|| Import { from, to, written: segments.clone() }));
        }
    }
    imports
}

impl Crate {
    /// `folder` holds the files of the module's children.
    fn read_file(&mut self, path: &[String], file: &Path, folder: &Path) {
        let source = fs::read_to_string(file).unwrap_or_else(|e| panic!("{}: {e}", file.display()));
        self.modules.entry(path.to_vec()).or_default().file = path.to_vec();
        self.read_items(path, &syn::parse_file(&source).unwrap().items, file, folder);
    }

    fn read_items(&mut self, path: &[String], items: &[Item], file: &Path, folder: &Path) {
        let mut module = self.modules.remove(path).unwrap();
        for item in items.iter().filter(|item| !is_for_tests(item)) {
            let written = paths_in(item.to_token_stream(), &[]);
            match item {
                Item::Mod(child) => {
                    let name = child.ident.to_string();
                    let (path, folder) = (joined(path, &name), folder.join(&name));
                    if let Some((_, items)) = &child.content {
                        self.modules.entry(path.clone()).or_default().file = module.file.clone();
                        self.read_items(&path, items, file, &folder);
                    } else {
                        for file in files_of(child, file, &folder) {
                            self.read_file(&path, &file, &folder);
                        }
                    }
                    continue;
                }
                Item::Use(_) => {
                    for WrittenPath { segments, name } in &written {
                        match name.as_str() {
                            "*" => module.globs.push(segments.clone()),
                            _ => _ = module.used.insert(name.clone(), segments.clone()),
                        }
                    }
                }
                Item::Macro(item) => {
                    self.macros.extend(item.ident.iter().map(|it| (it.to_string(), path.to_vec())));
                }
                _ => module.defined.extend(name_of(item)),
            }
            module.paths.extend(written);
        }
        self.modules.insert(path.to_vec(), module);
    }

    /// The module that `segments` names when written in `scope`, or that defines what they name.
    /// `None` for anything from another crate.
    fn resolve(&self, scope: &[String], segments: &[String], depth: usize) -> Option<Segments> {
        let Some((first, rest)) = segments.split_first() else { return Some(scope.to_vec()) };
        // Imports can lead back to where they began, as in `use syn::{self, Item}`.
        let module = self.modules.get(scope).filter(|_| depth < 8)?;
        let follow =
            |target: &[String], rest| self.resolve(scope, &[target, rest].concat(), depth + 1);
        let child = joined(scope, first);
        match first.as_str() {
            "crate" => self.resolve(&scope[..1], rest, depth),
            "super" => self.resolve(&scope[..scope.len() - 1], rest, depth),
            "self" => self.resolve(scope, rest, depth),
            _ if self.modules.contains_key(&child) => self.resolve(&child, rest, depth),
            _ if module.defined.contains(first) => Some(scope.to_vec()),
            _ if let Some(target) = module.used.get(first) => follow(target, rest),
            _ if rest.is_empty() && self.macros.contains_key(first) => {
                self.macros.get(first).cloned()
            }
            _ => module.globs.iter().find_map(|glob| follow(glob, segments)),
        }
    }
}

fn joined(path: &[String], name: &str) -> Segments {
    [path, &[name.to_owned()]].concat()
}

fn is_for_tests(item: &Item) -> bool {
    let attributes = |input: ParseStream<'_>| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>().map(|_| attributes)
    };
    let attributes = attributes.parse2(item.to_token_stream()).unwrap();
    attributes.iter().any(|it| it.meta.to_token_stream().to_string() == "cfg (test)")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

/// The files of a module that `parent` declares: the default one, and those in `path` attributes.
fn files_of(module: &ItemMod, parent: &Path, folder: &Path) -> Vec<PathBuf> {
    let mut files = vec![folder.with_extension("rs"), folder.join("mod.rs")];
    let (text, path) = (module.to_token_stream().to_string(), r#"\bpath = "([^"]+)""#);
    let named = Regex::new(path).unwrap();
    files.extend(named.captures_iter(&text).map(|found| parent.with_file_name(&found[1])));
    files.retain(|file| file.is_file());
    assert!(!files.is_empty(), "{} has no file for `{text}`", parent.display());
    files
}

/// The paths among `tokens`, with the braces of a `use` expanded. Working on tokens finds those in
/// macro calls too. `prefix` is the path before the braces that hold the tokens, if any.
fn paths_in(tokens: TokenStream, prefix: &[String]) -> Vec<WrittenPath> {
    let tokens = Vec::from_iter(tokens);
    let is = |at: usize, text: &str| tokens.get(at).is_some_and(|token| token.to_string() == text);
    let (mut found, mut segments, mut at) = (Vec::new(), prefix.to_vec(), 0);
    while let Some(token) = tokens.get(at) {
        at += 1;
        match token {
            TokenTree::Ident(name) if is(at, ":") && is(at + 1, ":") => {
                segments.push(name.to_string());
                at += 2;
                continue;
            }
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                found.extend(paths_in(group.stream(), &segments));
            }
            TokenTree::Group(group) => found.extend(paths_in(group.stream(), &[])),
            TokenTree::Ident(last) if !segments.is_empty() => {
                segments.extend((last != "self").then(|| last.to_string()));
                let mut name = segments[segments.len() - 1].clone();
                if is(at, "as") {
                    name = tokens[at + 1].to_string();
                    at += 2;
                }
                found.push(WrittenPath { segments, name });
            }
            // A glob, or a type before its `::<`.
            TokenTree::Punct(sign) if !segments.is_empty() && "*<".contains(sign.as_char()) => {
                found.push(WrittenPath { segments, name: sign.to_string() });
            }
            _ => {}
        }
        segments = prefix.to_vec();
    }
    found
}
