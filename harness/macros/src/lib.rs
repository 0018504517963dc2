//! The macros of gpugate. They parse and register, and nothing more; use them through the
//! `gpugate` crate, which documents them.

mod attribute;
mod function;
mod markers;
mod register;
mod test;

use proc_macro::TokenStream;
use syn::parse_macro_input;

fn expand(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn gpu_test(markers: TokenStream, item: TokenStream) -> TokenStream {
    expand(test::gpu_test(markers.into(), parse_macro_input!(item)))
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn test(markers: TokenStream, item: TokenStream) -> TokenStream {
    expand(test::plain(markers.into(), parse_macro_input!(item)))
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn rstest_case(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(test::rstest_case(arguments.into(), parse_macro_input!(item)))
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn mark(markers: TokenStream, item: TokenStream) -> TokenStream {
    expand(test::mark(markers.into(), parse_macro_input!(item)))
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn fact(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    expand(register::fact(parse_macro_input!(item)))
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn after_each(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    expand(register::after_each(parse_macro_input!(item)))
}

#[allow(missing_docs)]
#[proc_macro]
pub fn mark_module(markers: TokenStream) -> TokenStream {
    expand(register::module(markers.into()))
}

#[allow(missing_docs)]
#[proc_macro]
pub fn holds(condition: TokenStream) -> TokenStream {
    expand(register::holds(&parse_macro_input!(condition)))
}
