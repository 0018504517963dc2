//! Stores a value in JSON or TOML as the text that people write for it.

/// Implements serde's traits for a type through its `Display` and `FromStr`.
#[doc(hidden)]
#[macro_export]
macro_rules! serde_as_text {
    ($type:ty) => {
        impl ::serde::Serialize for $type {
            fn serialize<S: ::serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> ::serde::Deserialize<'de> for $type {
            fn deserialize<D: ::serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let text: String = ::serde::Deserialize::deserialize(input)?;
                text.parse().map_err(::serde::de::Error::custom)
            }
        }
    };
}
