//! Calls a user's function, which may take a `Gpu` and may be `async`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, FnArg, ItemFn, Stmt, Type, parse_quote};

use crate::attribute;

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
    let has_runtime = function.attrs.iter().any(attribute::starts_a_runtime);
    Ok(match function.sig.asyncness.is_some() && !has_runtime {
        true => quote!(::gpugate::__private::block_on(#name())),
        false => quote!(#name()),
    })
}
