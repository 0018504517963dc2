//! Expands `#[gpu_test]` and its relatives.

use gpugate_rules::{Test, Tier};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Ident, ItemFn, Token, parse_quote};

use crate::function::{call, supply_gpu};
use crate::{attribute, markers, register};

pub fn gpu_test(markers: TokenStream, mut function: ItemFn) -> syn::Result<TokenStream> {
    attribute::disarm_tests(&mut function.attrs)?;
    supply_gpu(&mut function);
    if !function.attrs.iter().any(|attribute| attribute::is(attribute, "rstest")) {
        return register_test(markers, function, None);
    }
    // Checked here, so that a mistake is reported once and not for each case.
    markers::rules(markers.clone(), Tier::Function)?;
    if function.attrs.iter().any(|attribute| attribute::is(attribute, "timeout")) {
        // rstest moves such a body to a thread of its own, which needs the context too.
        function.block.stmts.insert(0, parse_quote!(::gpugate::gpu();));
    }
    // rstest gives each case the attributes below the last `#[case]`, and adds no `#[test]` of
    // its own when one of them is named `test`.
    let name = &function.sig.ident;
    function.attrs.push(parse_quote!(#[::gpugate::__private::test(#name; #markers)]));
    Ok(quote!(#function))
}

/// `#[gpugate::test]`: a test that needs no GPU.
pub fn plain(markers: TokenStream, function: ItemFn) -> syn::Result<TokenStream> {
    // `main!(plain_tests)` calls this function, which exists only if `#[test]` is this macro.
    if function.sig.ident == "plain_tests_need_macro_use_extern_crate_gpugate" {
        return Ok(quote!(#function));
    }
    gpu_test(quote!(gpus = 0, #markers), function)
}

pub fn rstest_case(arguments: TokenStream, case: ItemFn) -> syn::Result<TokenStream> {
    let split = |input: ParseStream<'_>| {
        Ok((input.parse::<Ident>()?, input.parse::<Token![;]>()?, input.parse::<TokenStream>()?))
    };
    let (function, _, markers) = split.parse2(arguments)?;
    let function = (function != case.sig.ident).then(|| function.unraw().to_string());
    register_test(markers, case, function)
}

/// A mark that expands before its test's attribute moves below it, to be taken in there.
pub fn mark(markers: TokenStream, mut function: ItemFn) -> syn::Result<TokenStream> {
    let is_test = |attribute: &syn::Attribute| {
        attribute::is(attribute, "gpu_test")
            || attribute::is(attribute, "test") && attribute::is_under(attribute, "gpugate")
    };
    if !function.attrs.iter().any(is_test) {
        return Err(Error::new(Span::call_site(), "`#[gpugate::mark]` needs a `#[gpu_test]`"));
    }
    function.attrs.push(parse_quote!(#[::gpugate::mark(#markers)]));
    Ok(quote!(#function))
}

fn register_test(
    markers: TokenStream,
    mut item: ItemFn,
    function: Option<String>,
) -> syn::Result<TokenStream> {
    let mut rules = markers::rules(markers, Tier::Function)?;
    for mark in attribute::take(&mut item.attrs, "mark") {
        rules.extend(markers::rules(attribute::arguments(&mark), Tier::Mark)?);
    }
    let mut text_of =
        |name| attribute::take(&mut item.attrs, name).first().map(attribute::text).transpose();
    let ignored = text_of("ignore")?;
    let should_panic = text_of("should_panic")?;
    let expected_panic = should_panic.clone().filter(|text| !text.is_empty());
    let should_panic = match should_panic {
        Some(expected) => quote!(::core::option::Option::Some(#expected)),
        None => quote!(::core::option::Option::None),
    };

    let name = &item.sig.ident;
    let place = Some(markers::place(name.span()));
    let test =
        Test { name: name.unraw().to_string(), function, place, ignored, expected_panic, rules };
    let declared = register::json(&test);
    let call = call(&item, ": for cases and fixtures, put `#[rstest]` below `#[gpu_test]`")?;
    let body = quote_spanned!(item.sig.output.span()=> ::gpugate::__private::TestResult::into_result(#call));
    let registration = register::entry(
        quote!(TESTS),
        quote!(TestItem),
        quote!(module: ::core::module_path!(), declared: #declared, should_panic: #should_panic, body: || #body),
    );
    // The `#[test]` exists only without `harness = false`. The drop-in runs the registered test in
    // its place, and libtest, which would otherwise find nothing to run, fails it.
    Ok(quote! {
        #[cfg(test)]
        const _: () = { #item #registration };

        #[::core::prelude::v1::test]
        #[cfg_attr(miri, ignore = "gpugate's runner cannot run under Miri")]
        #[allow(non_snake_case)]
        fn #name() {
            ::gpugate::__private::wrong_harness()
        }
    })
}
