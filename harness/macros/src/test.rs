//! Expands `#[gpu_test]` and its relatives.

use gpugate_rules::{Test, Tier};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, FnArg, Ident, ItemFn, Stmt, Token, Type, parse_quote};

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

/// Turns each `Gpu` parameter into a local, so that rstest does not take it for a fixture.
/// Says whether there was one.
pub fn supply_gpu(function: &mut ItemFn) -> bool {
    let mut locals: Vec<Stmt> = Vec::new();
    for input in std::mem::take(&mut function.sig.inputs) {
        if let FnArg::Typed(typed) = &input
            && typed.attrs.is_empty()
            && let Some(value) = gpu_of_type(&typed.ty)
        {
            locals.push(parse_quote!(let #typed = #value;));
        } else {
            function.sig.inputs.push(input);
        }
    }
    let supplied = !locals.is_empty();
    function.block.stmts.splice(..0, locals);
    supplied
}

fn gpu_of_type(ty: &Type) -> Option<TokenStream> {
    match ty {
        Type::Path(path) => {
            (path.path.segments.last()?.ident == "Gpu").then(|| quote!(::gpugate::gpu()))
        }
        Type::Reference(reference) => gpu_of_type(&reference.elem).map(|gpu| quote!(&#gpu)),
        Type::Group(group) => gpu_of_type(&group.elem),
        _ => None,
    }
}

/// An expression that runs `function` to its end.
pub fn call(function: &ItemFn, hint: &str) -> syn::Result<TokenStream> {
    if let Some(input) = function.sig.inputs.first() {
        return Err(Error::new_spanned(input, format!("only a `Gpu` can be passed here{hint}")));
    }
    let name = &function.sig.ident;
    let has_runtime = function.attrs.iter().any(|attribute| attribute::is(attribute, "main"));
    Ok(match function.sig.asyncness.is_some() && !has_runtime {
        true => quote!(::gpugate::__private::block_on(#name())),
        false => quote!(#name()),
    })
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
    let should_panic = match text_of("should_panic")? {
        Some(expected) => quote!(::core::option::Option::Some(#expected)),
        None => quote!(::core::option::Option::None),
    };

    let name = &item.sig.ident;
    let place = Some(markers::place(name.span()));
    let test = Test { name: name.unraw().to_string(), function, place, ignored, rules };
    let declared = register::json(&test);
    let call = call(&item, ": for cases and fixtures, put `#[rstest]` below `#[gpu_test]`")?;
    let body = quote_spanned!(item.sig.output.span()=> ::gpugate::__private::TestResult::into_result(#call));
    let registration = register::entry(
        quote!(TESTS),
        quote!(TestItem),
        quote!(module: ::core::module_path!(), declared: #declared, should_panic: #should_panic, body: || #body),
    );
    // The `#[test]` exists only under the default harness, which would else find nothing to run.
    Ok(quote! {
        #[cfg(test)]
        const _: () = { #item #registration };

        #[::core::prelude::v1::test]
        #[allow(non_snake_case)]
        fn #name() {
            ::gpugate::__private::wrong_harness()
        }
    })
}
