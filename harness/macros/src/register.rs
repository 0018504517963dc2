//! Adds things to the binary's registry.

use gpugate_rules::Tier;
use gpugate_rules::notation::{Field, FieldValue};
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{ItemFn, LitStr};

use crate::function::{call, supply_gpu};
use crate::markers;

/// An element of the registry's `slice`. It is a function that builds the item, not the item:
/// each pointer in a static is relocated in every process, and nextest starts one for each test.
pub fn entry(slice: TokenStream, item: TokenStream, fields: TokenStream) -> TokenStream {
    quote! {
        #[::gpugate::__private::linkme::distributed_slice(::gpugate::__private::#slice)]
        #[linkme(crate = ::gpugate::__private::linkme)]
        static GPUGATE_ENTRY: fn() -> ::gpugate::__private::#item =
            || ::gpugate::__private::#item { #fields };
    }
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("markers have no map with other keys than text")
}

pub fn module(markers: TokenStream) -> syn::Result<TokenStream> {
    // The module's depth is known only once `module_path!` has been expanded.
    let rules = json(&markers::rules(markers, Tier::Module(0))?);
    let fields = quote!(module: ::core::module_path!(), rules: #rules);
    let entry = entry(quote!(MODULES), quote!(ModuleItem), fields);
    Ok(quote!(const _: () = { #entry };))
}

pub fn fact(mut function: ItemFn) -> syn::Result<TokenStream> {
    let per_device = supply_gpu(&mut function);
    let call = call(&function, "")?;
    let name = function.sig.ident.unraw().to_string();
    let place = markers::place(function.sig.ident.span()).to_string();
    let entry = entry(
        quote!(FACTS),
        quote!(FactItem),
        quote! {
            fact: ::gpugate::__private::CustomFact {
                name: #name, place: #place, per_device: #per_device,
            },
            read: || ::gpugate::__private::FactResult::into_answer(#call)
        },
    );
    Ok(quote!(const _: () = { #function #entry };))
}

pub fn after_each(mut function: ItemFn) -> syn::Result<TokenStream> {
    supply_gpu(&mut function);
    let (call, name) = (call(&function, "")?, function.sig.ident.unraw().to_string());
    let fields = quote!(name: #name, run: || ::gpugate::__private::TestResult::into_result(#call));
    let entry = entry(quote!(AFTER_EACH), quote!(HookItem), fields);
    Ok(quote!(const _: () = { #function #entry };))
}

pub fn holds(text: &LitStr) -> syn::Result<TokenStream> {
    let at = text.span();
    let field = Field {
        key: "holds!".into(),
        key_at: at,
        value: FieldValue::Text(text.value()),
        value_at: at,
    };
    let asked = json(&(field.condition().map_err(markers::error)?, markers::place(at)));
    let entry = entry(quote!(ASKED), quote!(AskedItem), quote!(asked: #asked));
    Ok(quote!({ #entry ::gpugate::__private::holds(#text) }))
}
