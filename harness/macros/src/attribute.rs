//! The attributes of other crates, and of libtest, that a test may carry.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Error, Expr, ExprLit, Lit, LitStr, Meta, parse_quote};

/// Whether the attribute's path ends in `name`.
pub fn is(attribute: &Attribute, name: &str) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == name)
}

/// Whether the attribute's path starts with `name`, as `case::small` does.
pub fn is_under(attribute: &Attribute, name: &str) -> bool {
    attribute.path().segments.first().is_some_and(|segment| segment.ident == name)
}

/// Removes and returns the attributes whose path ends in `name`.
pub fn take(attributes: &mut Vec<Attribute>, name: &str) -> Vec<Attribute> {
    attributes.extract_if(.., |attribute| is(attribute, name)).collect()
}

/// The tokens between an attribute's parentheses.
pub fn arguments(attribute: &Attribute) -> TokenStream {
    match &attribute.meta {
        Meta::List(list) => list.tokens.clone(),
        _ => TokenStream::new(),
    }
}

/// The text of `#[name = "text"]` or `#[name(expected = "text")]`; empty for `#[name]`.
pub fn text(attribute: &Attribute) -> syn::Result<String> {
    let value = match &attribute.meta {
        Meta::Path(_) => return Ok(String::new()),
        Meta::NameValue(pair) => pair.value.clone(),
        Meta::List(list) => match list.parse_args::<LitStr>() {
            Ok(text) => return Ok(text.value()),
            Err(_) => list.parse_args::<syn::MetaNameValue>()?.value,
        },
    };
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(text.value()),
        other => Err(Error::new_spanned(other, "expected text in quotes")),
    }
}

/// Other test attributes expand to `#[test]`, which drops a function under `harness = false`. So
/// each is turned into one that does the rest of its job, or else refused.
pub fn disarm_tests(attributes: &mut [Attribute]) -> syn::Result<()> {
    attributes.iter_mut().filter(|attribute| is(attribute, "test")).try_for_each(disarm)
}

fn disarm(attribute: &mut Attribute) -> syn::Result<()> {
    let given = arguments(attribute);
    if is_under(attribute, "tokio") {
        // Tokio's `main` builds the same runtime.
        let has_flavor = given.to_token_stream().into_iter().any(|t| t.to_string() == "flavor");
        let flavor = (!has_flavor).then(|| quote!(flavor = "current_thread",));
        *attribute = parse_quote!(#[tokio::main(#flavor #given)]);
    } else if is_under(attribute, "test_log") {
        // test-log writes the attribute that it is given in place of `#[test]`.
        let mut inner = wrapped(attribute).unwrap_or(parse_quote!(#[allow(dead_code)]));
        disarm_tests(std::slice::from_mut(&mut inner))?;
        let inner = inner.meta;
        *attribute = parse_quote!(#[test_log::test(#inner)]);
    } else {
        return Err(Error::new_spanned(
            attribute,
            "`#[gpu_test]` replaces `#[test]`, and goes above `#[rstest]`: \
             anywhere else, tests or cases would be dropped",
        ));
    }
    Ok(())
}

/// The attribute inside `#[test_log::test(...)]`.
fn wrapped(attribute: &Attribute) -> Option<Attribute> {
    let inner: Meta = attribute.parse_args().ok().filter(|_| is_under(attribute, "test_log"))?;
    Some(parse_quote!(#[#inner]))
}

/// Whether the attribute turns an `async` function into one that runs itself.
pub fn starts_a_runtime(attribute: &Attribute) -> bool {
    is(&wrapped(attribute).unwrap_or_else(|| attribute.clone()), "main")
}
