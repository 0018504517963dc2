//! Turns tokens into a type-checked tree.

use std::ops::Range;
use std::str::FromStr;

use super::argument;
use super::lex::{Token, TokenKind, tokens};
use super::literal::{literal, variable_value};
use super::syntax::{Expr, Operand, Operator};
use crate::catalogue::{self, Source, Type};
use crate::comparison::Comparison;
use crate::{Diagnostic, Fact, Wildcard, nearest};

/// The longest condition, in bytes.
pub const MAX_LENGTH: usize = 4096;
/// The deepest nesting of parentheses and `!`, or of named conditions.
pub const MAX_DEPTH: usize = 32;

type ParseResult<T> = Result<T, Diagnostic>;

pub(super) fn parse(text: &str) -> ParseResult<Expr> {
    let too_long = || {
        Diagnostic::new(format!("a condition is at most {MAX_LENGTH} bytes long"), 0..0)
            .hint("give its parts names in .config/gpugate.toml")
    };
    if text.len() > MAX_LENGTH {
        return Err(too_long());
    }
    let expr = Parser::whole(text, Parser::any)?;
    // Other processes parse the printed form, which may have more spaces than the original.
    if expr.to_string().len() > MAX_LENGTH {
        return Err(too_long());
    }
    Ok(expr)
}

impl FromStr for Fact {
    type Err = Diagnostic;

    fn from_str(text: &str) -> ParseResult<Self> {
        catalogue::find(text).and_then(Self::of).map_or_else(|| parse_fact(text), Ok)
    }
}

/// Reads a fact as a machine file or a record names it. Its argument is not checked, since a file
/// must open whatever the conditions of its day asked.
fn parse_fact(text: &str) -> ParseResult<Fact> {
    Parser::whole(text, |parser| {
        let fact = parser.unchecked_fact()?;
        let span = parser.peek().span.clone();
        match parser.variable_clause(&fact)? {
            None => Ok(fact),
            Some(Expr::Holds(compared)) => Ok(compared),
            Some(_) => Err(Diagnostic::new("expected `==`, `in` or `~`", span)),
        }
    })
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn whole<T>(text: &'a str, rule: fn(&mut Self) -> ParseResult<T>) -> ParseResult<T> {
        let mut parser = Self { tokens: tokens(text)?, next: 0, depth: 0 };
        let parsed = rule(&mut parser)?;
        match parser.peek().kind {
            TokenKind::End => Ok(parsed),
            _ => Err(parser.expected("`&&`, `||` or the end of the condition")),
        }
    }

    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        token
    }

    fn eat(&mut self, kind: TokenKind<'_>) -> bool {
        let found = self.peek().kind == kind;
        self.next += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::new(format!("expected {what}"), self.peek().span.clone())
    }

    fn expect(&mut self, symbol: &str) -> ParseResult<()> {
        let found = self.eat(TokenKind::Symbol(symbol));
        if found { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn quoted(&mut self, what: &str) -> ParseResult<String> {
        let error = self.expected(what);
        match self.take().kind {
            TokenKind::Quoted(text) if !text.is_empty() => Ok(text),
            _ => Err(error),
        }
    }

    fn joined(
        &mut self,
        separator: &str,
        part: fn(&mut Self) -> ParseResult<Expr>,
        join: fn(Vec<Expr>) -> Expr,
    ) -> ParseResult<Expr> {
        let mut parts = vec![part(self)?];
        while self.eat(TokenKind::Symbol(separator)) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn any(&mut self) -> ParseResult<Expr> {
        self.joined("||", |parser| parser.joined("&&", Self::unary, Expr::All), Expr::Any)
    }

    fn nested(&mut self, rule: fn(&mut Self) -> ParseResult<Expr>) -> ParseResult<Expr> {
        if self.depth == MAX_DEPTH {
            let message = format!("a condition nests at most {MAX_DEPTH} deep");
            return Err(Diagnostic::new(message, self.peek().span.clone()));
        }
        self.depth += 1;
        let expr = rule(self);
        self.depth -= 1;
        expr
    }

    fn unary(&mut self) -> ParseResult<Expr> {
        if self.eat(TokenKind::Symbol("!")) {
            let start = self.peek().clone();
            let inner = self.nested(Self::unary)?;
            if matches!(start.kind, TokenKind::Word(_)) && inner.is_comparison() {
                return Err(Diagnostic::new("`!` before a comparison is ambiguous", start.span)
                    .hint(format!("write `!({inner})`")));
            }
            Ok(Expr::Not(Box::new(inner)))
        } else if self.eat(TokenKind::Symbol("(")) {
            let inner = self.nested(Self::any)?;
            self.expect(")")?;
            Ok(inner)
        } else if self.eat(TokenKind::Word("true")) {
            Ok(Expr::Constant(true))
        } else if self.eat(TokenKind::Word("false")) {
            Ok(Expr::Constant(false))
        } else {
            self.clause()
        }
    }

    fn clause(&mut self) -> ParseResult<Expr> {
        let span = self.peek().span.clone();
        let fact = self.fact()?;
        if let Some(clause) = self.variable_clause(&fact)? {
            return Ok(clause);
        }
        let ty = fact.spec().ty;
        let operator_span = self.peek().span.clone();
        if let Some(operator) =
            Operator::ALL.into_iter().find(|o| self.eat(TokenKind::Symbol(o.symbol())))
        {
            if operator.needs_order() && matches!(ty, Type::Bool | Type::Text | Type::Word(_)) {
                let hint = match fact.spec().name {
                    "gpu.arch" => "compare `gpu.sm`, or list them: `gpu.arch in [ada, hopper]`",
                    "env" => "use `==`, `!=`, `in` or `~`",
                    _ => "use `==`, `!=` or `in`",
                };
                return Err(
                    Diagnostic::new(format!("`{fact}` has no order"), operator_span).hint(hint)
                );
            }
            let operand = self.operand(&fact, operator)?;
            Ok(Expr::Compare(fact, operator, operand))
        } else if self.eat(TokenKind::Word("in")) {
            let literals = self.list(|token| literal(&fact, token, Operator::Equal))?;
            Ok(Expr::In(fact, literals))
        } else if self.eat(TokenKind::Symbol("~")) {
            if matches!(ty, Type::Bool | Type::Int | Type::Size) {
                return Err(Diagnostic::new(format!("`{fact}` ({ty}) is not text"), operator_span)
                    .hint("`~` matches text and versions"));
            }
            Ok(Expr::Like(fact, self.pattern()?))
        } else if matches!(ty, Type::Bool | Type::Library) {
            Ok(Expr::Holds(fact))
        } else {
            Err(Diagnostic::new(format!("`{fact}` is not true or false"), span)
                .hint(format!("compare it with a value ({ty})")))
        }
    }

    /// The comparison of a value that follows `variable`, if that is an `env` and one does.
    fn variable_clause(&mut self, variable: &Fact) -> ParseResult<Option<Expr>> {
        if variable.spec().source != Source::Env || self.compares_with_truth() {
            return Ok(None);
        }
        let value = |token: &Token<'_>| variable_value(variable, token);
        let one_of = |texts: Vec<String>| {
            variable.clone().compared(Comparison::OneOf(texts.into_iter().collect()))
        };
        Ok(Some(if self.eat(TokenKind::Symbol("==")) {
            Expr::Holds(one_of(vec![value(&self.take())?]))
        } else if self.eat(TokenKind::Symbol("!=")) {
            let text = value(&self.take())?;
            Expr::Differs { variable: variable.clone(), equality: one_of(vec![text.clone()]), text }
        } else if self.eat(TokenKind::Word("in")) {
            Expr::Holds(one_of(self.list(value)?))
        } else if self.eat(TokenKind::Symbol("~")) {
            let written = self.peek().clone();
            let pattern = self.pattern()?;
            value(&written)?;
            Expr::Holds(variable.clone().compared(Comparison::Like(pattern)))
        } else {
            return Ok(None);
        }))
    }

    /// Whether `== true`, `!= false` or the like comes next. Of a variable, that asks if it is set.
    fn compares_with_truth(&self) -> bool {
        let [operator, Token { kind: TokenKind::Word(word), .. }, ..] = &self.tokens[self.next..]
        else {
            return false;
        };
        matches!(operator.kind, TokenKind::Symbol("==" | "!="))
            && word.to_lowercase().parse::<bool>().is_ok()
    }

    fn pattern(&mut self) -> ParseResult<Wildcard> {
        Ok(Wildcard::new(&self.quoted("a pattern in quotes, as in 'Orin*'")?))
    }

    fn list<T>(&mut self, read: impl Fn(&Token<'_>) -> ParseResult<T>) -> ParseResult<Vec<T>> {
        self.expect("[")?;
        let mut literals = vec![read(&self.take())?];
        while self.eat(TokenKind::Symbol(",")) && self.peek().kind != TokenKind::Symbol("]") {
            literals.push(read(&self.take())?);
        }
        self.expect("]")?;
        Ok(literals)
    }

    fn operand(&mut self, left: &Fact, operator: Operator) -> ParseResult<Operand> {
        let Token { kind, span } = self.peek().clone();
        let names_fact = matches!(kind, TokenKind::Word(word) if catalogue::find(word).is_some()
            || word.starts_with(char::is_alphabetic) && word.contains('.'));
        if !names_fact {
            return literal(left, &self.take(), operator).map(Operand::Literal);
        }
        let right = self.fact()?;
        if right.spec().source == Source::Env {
            return Err(Diagnostic::new(
                format!("`{left}` cannot be compared with `{right}`"),
                span,
            )
            .hint("a variable is compared only with text in quotes, on its right"));
        }
        match (left.spec().ty, right.spec().ty) {
            (Type::Version { .. } | Type::Library, Type::Version { .. } | Type::Library)
            | (Type::Int | Type::Size, Type::Int | Type::Size) => Ok(Operand::Fact(right)),
            (a, b) if a == b => Ok(Operand::Fact(right)),
            (a, b) => Err(Diagnostic::new(
                format!("`{left}` ({a}) cannot be compared with `{right}` ({b})"),
                span,
            )),
        }
    }

    fn fact(&mut self) -> ParseResult<Fact> {
        let start = self.peek().span.start;
        let fact = self.unchecked_fact()?;
        argument::check(&fact, start..self.tokens[self.next - 1].span.end)?;
        Ok(fact)
    }

    fn unchecked_fact(&mut self) -> ParseResult<Fact> {
        let Token { kind: TokenKind::Word(name), span } = self.peek().clone() else {
            return Err(self.expected("a fact, such as `gpu.sm`"));
        };
        self.take();
        if let Some(custom) = name.strip_prefix("custom.").filter(|name| is_identifier(name)) {
            return Ok(Fact::custom(custom));
        }
        let spec = catalogue::find(name).filter(|spec| spec.source != Source::Custom);
        let spec = spec.ok_or_else(|| unknown_fact(name, span))?;
        if let Some(fact) = Fact::of(spec) {
            return Ok(fact);
        }
        self.expect("(")?;
        let missing = self.expected("an argument in quotes");
        let TokenKind::Quoted(argument) = self.take().kind else { return Err(missing) };
        self.expect(")")?;
        Ok(Fact::with_argument(spec, &argument))
    }
}

pub(super) fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn unknown_fact(name: &str, span: Range<usize>) -> Diagnostic {
    let names = || catalogue::all().filter(|s| s.source != Source::Custom).map(|spec| spec.name);
    let as_value = catalogue::all().find_map(|spec| {
        matches!(spec.ty, Type::Word(words) if words.contains(&name))
            .then(|| format!("{} == {name}", spec.name))
    });
    let unprefixed = names().find(|known| known.split_once('.').is_some_and(|(_, n)| n == name));
    let meant = as_value.or_else(|| unprefixed.or_else(|| nearest(name, names())).map(Into::into));
    Diagnostic::new(format!("unknown fact `{name}`"), span).hint(match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "`gpugate facts` lists them".to_owned(),
    })
}
