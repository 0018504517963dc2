//! The condition language, by example and by property.

use std::collections::BTreeMap;

use gpugate_capabilities::{
    Condition, MAX_DEPTH, MAX_LENGTH, Machine, Names, Scope, Severity, Truth,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn machine() -> Machine {
    serde_json::from_str(
        r#"{"format": 1, "origin": "captured", "stack": {"state": "usable"},
        "facts": {"os": "linux", "wsl": false, "root": true, "driver.version": "580.65.06",
            "driver.cuda": "12.10", "lib.nvrtc": "12.9", "lib.cufile": true, "tool('it''s')": true,
            "env('B')": true, "env('B') == 'it''s'": true, "env('B') == ''": false,
            "env('B') in ['hip', 'sycl']": false, "env('B') ~ 'it*'": true,
            "lib.cublas": {"not_applicable": "not found"}, "nvml": {"unreadable": "nvmlInit gave 18"}},
        "devices": [{"facts": {"gpu.name": "Tesla T4", "gpu.sm": "7.5", "gpu.arch": "turing",
            "gpu.memory": 16106127360, "gpu.numa_id": -1, "gpu.egl": false,
            "gpu.driver_model": {"not_applicable": "not Windows"}}}]}"#,
    )
    .unwrap()
}

fn in_scope<T>(names: &Names, text: &str, ask: fn(&Condition, Scope<'_>) -> T) -> T {
    ask(&text.parse().unwrap(), Scope { machine: &machine(), device: Some(0), names })
}

fn decide(text: &str) -> Truth {
    in_scope(&Names::default(), text, Condition::decide)
}

fn names(pairs: &[(&str, &str)]) -> Result<Names, String> {
    let parsed = pairs.iter().map(|(name, text)| (name.to_string(), text.parse().unwrap()));
    Names::try_from(parsed.collect::<BTreeMap<_, _>>()).map_err(|error| error.to_string())
}

const TRUE: &[&str] = &[
    "driver.cuda > 12.9",
    "lib.nvrtc <= driver.cuda",
    "gpu.sm == 7.5.0",
    "gpu.memory == 15GiB",
    "gpu.memory > 14.5gib",
    "gpu.numa_id == -1",
    "os in [Windows, LINUX,]",
    "gpu.name ~ \"*T4\"",
    "driver.version ~ '580.*'",
    "gpu.driver_model != tcc",
    "gpu.arch != 'feynman'",
    "wsl == false",
    "lib.cufile",
    "tool('it''s')",
    "env('B') == true",
    "env('B') == \"it's\"",
    "env('B') in ['it''s']",
    "env('B') != ''",
    "env('B') ~ 'it*'",
];
const FALSE: &[&str] = &[
    "gpu.driver_model == tcc",
    "lib.cublas",
    "lib.cublas < 99",
    "lib.cufile >= lib.cublas",
    "gpu.name ~ 'T4'",
    "false",
    "env('B') != 'it''s'",
    "env('B') in ['sycl', 'hip', 'sycl']",
];
const UNDECIDED: &[&str] = &[
    "nvml",
    "gpu.mig != enabled",
    "lib.cufile >= 1.2",
    "custom.unknown",
    "env('B') == 'true'",
    "env('B') != 'hip'",
];

#[test]
fn clauses_are_true_false_or_undecided() {
    for (texts, truth) in
        [(TRUE, Truth::True), (FALSE, Truth::False), (UNDECIDED, Truth::Undecided)]
    {
        for text in texts {
            assert_eq!(decide(text), truth, "{text}");
        }
    }
}

#[test]
fn mistakes_are_named_with_their_span_and_a_fix() {
    for (text, at, said) in [
        ("gpu.concurent_managed_access", "gpu.concurent_managed_access", "gpu.concurrent_managed"),
        ("root && windows", "windows", "`os == windows`"),
        ("sm > 8", "sm", "`gpu.sm`"),
        ("gpu.sm >= 90", "90", "`9.0`"),
        ("gpu.sm < 100.0", "100.0", "`10.0`"),
        ("driver.cuda >= 12040", "12040", "`12.4`"),
        ("driver.version == 580", "580", "'580.*'"),
        ("gpu.memory > 16", "16", "16GiB"),
        ("gpu.arch >= hopper", ">=", "no order"),
        ("gpu.arch == 'hoper'", "'hoper'", "`hopper`"),
        ("gpu.name == Orin", "Orin", "quotes"),
        ("gpu.sm", "gpu.sm", "not true or false"),
        ("gpu.sm > gpu.memory", "gpu.memory", "cannot be compared"),
        ("!os == linux", "os", "!(os == linux)"),
        ("os = linux", "=", "`==`"),
        ("root and wsl", "and", "`&&`"),
        ("gpu.name ~ 'Orin", "'", "never closed"),
        ("env('B') == cuda", "cuda", "in quotes: 'cuda'"),
        ("env('B') != 1", "1", "in quotes: '1'"),
        ("env('B') in ['a', true]", "true", "in quotes: 'true'"),
        ("env('B') == env('C')", "env", "two variables"),
        ("cuda == env('B')", "env", "only with text"),
        ("env('B') == 'a\0'", "'a\0'", "NUL"),
        ("env('B') ~ 'a\0*'", "'a\0*'", "NUL"),
        ("env('B') >= '2'", ">=", "no order"),
        ("!env('B') == 'a'", "env", "!(env('B') == 'a')"),
        ("!env('B') != 'a'", "env", "!(env('B') != 'a')"),
        ("(root", "", "`)`"),
        ("", "", "expected a fact"),
    ] {
        let error = text.parse::<Condition>().unwrap_err();
        assert_eq!(&text[error.span.clone()], at, "{text}");
        assert!(error.to_string().contains(said), "{text}: {error}");
    }
}

#[test]
fn an_argument_that_names_nothing_is_refused() {
    let refusal = |fact: &str| {
        let text = format!("root && {fact}");
        let error = text.parse::<Condition>().unwrap_err();
        assert_eq!(&text[error.span.clone()], fact);
        assert!(error.message.contains("names nothing") && !error.message.contains('\0'));
        error.hint.unwrap()
    };
    for name in ["env", "tool", "header", "symbol", "filesystem"] {
        for (argument, hint) in [
            ("", "fill in"),
            (" ", "fill in"),
            ("a\0b", "control character"),
            ("C:\tools", "control character"),
            ("abc ", "spaces around it: 'abc'"),
        ] {
            assert!(refusal(&format!("{name}('{argument}')")).contains(hint), "{name} {argument}");
        }
    }
    for (fact, hint) in [
        ("env('A=b')", "`env('A') == 'b'`"),
        ("env('A == b')", "`env('A') == 'b'`"),
        ("env('A!=b')", "`env('A') != 'b'`"),
        ("env('${CI}')", "`env('CI')`"),
        ("env('%CI%')", "`env('CI')`"),
        ("env('CUDA_*')", "no wildcard"),
        ("tool('nvcc --version')", "never run"),
        ("tool('/opt/bin/')", "not a folder"),
        ("tool('$CUDA_HOME/bin/nvcc')", "not expanded"),
        ("header('<cuda.h>')", "`header('cuda.h')`"),
        ("header('#include \"cuda.h\"')", "`header('cuda.h')`"),
        ("header('cub/..')", "not a folder"),
        ("header('cub/*.cuh')", "no wildcard"),
        ("symbol('cuInit()')", "name alone"),
        ("symbol('cuGreenCtx*')", "name alone"),
        ("symbol('cudaMalloc')", "`lib.cudart`"),
        ("symbol('cublasLtMatmul')", "`lib.cublaslt`"),
        ("symbol('__nvJitLinkCreate_12_0')", "`lib.nvjitlink`"),
        ("filesystem('~/data')", "not expanded"),
        ("filesystem('%TEMP%')", "not expanded"),
    ] {
        assert!(refusal(fact).contains(hint), "{fact}: {}", refusal(fact));
    }
}

#[test]
fn an_unusual_argument_that_can_name_something_is_accepted() {
    for text in [
        "env('ProgramFiles(x86)')",
        "env('CARGO_BIN_EXE_my-tool')",
        "tool('/usr/local/cuda/bin/nvcc')",
        r"tool('C:\Program Files\Kit - Copy\g++.exe')",
        "header('cuda/std/atomic')",
        "symbol('cuMemAlloc_v2')",
        "symbol('cudbgGetAPI')",
        "filesystem('..') == 'xfs'",
        "filesystem('/mnt/a=b/') == 'xfs'",
    ] {
        assert_eq!(text.parse::<Condition>().unwrap().to_string(), text);
    }
}

#[test]
fn a_stored_machine_may_hold_an_argument_that_conditions_refuse() {
    let json = r#"{"format":1,"origin":"captured","stack":{"state":"unprobed"},"facts":{"env('A=b')":false,"symbol('cudaMalloc')":false},"devices":[]}"#;
    let machine: Machine = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&machine).unwrap(), json);
}

#[test]
fn comparisons_of_a_variable_survive_a_machine_file() {
    let json = serde_json::to_string(&machine()).unwrap();
    assert_eq!(serde_json::from_str::<Machine>(&json).unwrap(), machine());
    assert!(serde_json::from_str::<Machine>(&json.replace("== ''", "!= ''")).is_err());
}

#[test]
fn rubin_is_still_known_by_its_number() {
    for (stored, asked) in [("sm_107", "rubin"), ("rubin", "'sm_107'")] {
        let json = serde_json::to_string(&machine()).unwrap().replace("turing", stored);
        let machine = serde_json::from_str(&json).unwrap();
        let scope = Scope { machine: &machine, device: Some(0), names: &Names::default() };
        let condition: Condition = format!("gpu.arch == {asked}").parse().unwrap();
        assert_eq!(condition.decide(scope), Truth::True, "{stored}");
    }
}

#[test]
fn limits_are_refused() {
    let nested = |depth| format!("{}root{}", "(".repeat(depth), ")".repeat(depth));
    let refusal = |text: String| text.parse::<Condition>().unwrap_err().message;
    assert_eq!(decide(&nested(MAX_DEPTH)), Truth::True);
    assert!(refusal(nested(MAX_DEPTH + 1)).contains("nests at most"));
    assert!(refusal("!".repeat(MAX_LENGTH)).contains("nests at most"));
    assert!(refusal("root || ".repeat(1_000_000)).contains("bytes long"));
}

#[test]
fn an_explanation_keeps_to_what_settles_it() {
    let explain = |text| in_scope(&Names::default(), text, Condition::explain).to_string();
    assert_eq!(explain("root && gpu.egl"), "gpu.egl, which is false on GPU 0 (Tesla T4)");
    assert_eq!(explain("gpu.sm>=8.0"), "gpu.sm >= 8.0, where gpu.sm is 7.5 on GPU 0 (Tesla T4)");
    assert_eq!(explain("env('B')==''"), "env('B') == '', which is false");
    assert_eq!(explain("env('B')!=''"), "env('B') != '', where env('B') == '' is false");
    assert_eq!(
        explain("wsl || nvml"),
        "wsl || nvml, where nvml could not be read (nvmlInit gave 18)"
    );
}

#[test]
fn named_conditions_are_looked_through() {
    let named = names(&[("new", "gpu.sm >= 8.0"), ("good", "custom.new && root")]).unwrap();
    assert_eq!(in_scope(&named, "!custom.good", Condition::decide), Truth::True);
    let evidence = in_scope(&named, "custom.good", Condition::explain);
    assert_eq!(evidence.readings(), "gpu.sm is 7.5 on GPU 0 (Tesla T4)");
    assert!(names(&[("a", "custom.b"), ("b", "!custom.a")]).unwrap_err().contains("itself"));
}

/// A condition's text, and its truth by a model in which `None` is undecided.
fn modelled() -> impl Strategy<Value = (String, Option<bool>)> {
    let leaves = [(TRUE, Some(true)), (FALSE, Some(false)), (UNDECIDED, None)]
        .into_iter()
        .flat_map(|(texts, truth)| texts.iter().map(move |text| (text.to_string(), truth)));
    prop::sample::select(leaves.collect::<Vec<_>>()).prop_recursive(5, 24, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|(text, truth)| (format!("!({text})"), truth.map(|t| !t))),
            (inner.clone(), inner, any::<bool>()).prop_map(|((a, x), (b, y), settles)| {
                let truth = match (x, y) {
                    _ if x == Some(settles) || y == Some(settles) => Some(settles),
                    (Some(_), Some(_)) => Some(!settles),
                    _ => None,
                };
                (format!("({a}){}({b})", if settles { "||" } else { "&&" }), truth)
            }),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn printing_and_parsing_round_trip((text, _) in modelled()) {
        let condition: Condition = text.parse().unwrap();
        prop_assert_eq!(condition.to_string().parse::<Condition>().unwrap(), condition);
    }

    #[test]
    fn logic_agrees_with_the_model((text, truth) in modelled()) {
        prop_assert_eq!(decide(&text), truth.map_or(Truth::Undecided, Truth::from));
    }

    #[test]
    fn damaged_text_parses_or_is_refused_in_place(
        (text, _) in modelled(),
        cut in any::<prop::sample::Index>(),
        noise in "[()!'\"\\[\\],~<=&|é\u{0}9. -]{0,4}|\\PC{0,4}",
    ) {
        let cut = cut.index(text.len());
        let text = format!("{}{noise}{}", &text[..cut], &text[cut + 1..]);
        if let Err(error) = text.parse::<Condition>() {
            prop_assert!(text.get(error.span.clone()).is_some());
            prop_assert!(error.render(Severity::Error, "when", &text).starts_with("error: "));
        }
    }
}
