//! The kinds of check. Each expands to code that compiles only while the item is as it was.

/// Stands for any value of a type.
pub fn value<T>() -> T {
    unreachable!("the checks are never run")
}

/// Unlike an annotated `let`, this allows no coercion.
pub fn has_type<T: ?Sized>(_: *const T) {}

macro_rules! names {
    ($($path:path;)*) => {$({
        #[allow(unused_imports, reason = "that the path resolves is the check")]
        use $path as _;
    })*};
}

macro_rules! constants {
    ($($path:path: $type:ty;)*) => {$(
        crate::checks::has_type::<$type>(&$path);
    )*};
}

macro_rules! fields {
    ($($owner:ty { $($field:tt: $type:ty),* $(,)? })*) => {$($(
        crate::checks::has_type::<$type>(&crate::checks::value::<$owner>().$field);
    )*)*};
}

/// The match has no wildcard, as a user's need not have one.
macro_rules! variants {
    ($($owner:ident { $($variant:ident $({ $($field:tt: $type:ty),* })?),* $(,)? })*) => {$(
        let value = crate::checks::value::<$owner>();
        match &value {
            $($owner::$variant $({ $($field: _),* })? => {
                $($(
                    #[allow(irrefutable_let_patterns, reason = "an enum may have one variant")]
                    if let $owner::$variant { $field: field, .. } = &value {
                        crate::checks::has_type::<$type>(field);
                    }
                )*)?
            })*
        }
    )*};
}

macro_rules! implements {
    ($($type:ty: $($bound:path),*;)*) => {$({
        fn check<T: $($bound +)*>() {}
        check::<$type>();
    })*};
}

macro_rules! calls {
    ($($($name:ident)::+ ($($argument:ty),*) $(.$await:tt)? => $result:ty;)*) => {$(
        crate::checks::has_type::<$result>(&$($name)::+($(crate::checks::value::<$argument>()),*)$(.$await)?);
    )*};
}
