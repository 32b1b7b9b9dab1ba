//! Copies a syntax tree, sending its operators and filters through our own, and notes what it reads.
//!
//! This is done to the tree, and not to the compiled code, because the compiler works out `"12" >= 80`
//! by itself.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, Spanned, Stmt};

use super::filters::{
    ADMIT, ADMIT_MEMBER, COMPARE, CONCATENATE, DEFINED, INSERT, SCAN, SCANNING_TESTS, checked,
};
use super::reads::Reads;

#[derive(Default)]
pub struct Rewriter {
    pub reads: Reads,
    /// Output here goes into a value, such as a macro's result, and not straight into the text.
    is_captured: bool,
}

impl Rewriter {
    pub fn statement<'a>(&mut self, statement: &Stmt<'a>) -> Result<Stmt<'a>, String> {
        Ok(match statement {
            Stmt::Template(it) => {
                Stmt::Template(like(it, ast::Template { children: self.body(&it.children)? }))
            }
            Stmt::EmitRaw(it) => Stmt::EmitRaw(like(it, ast::EmitRaw { raw: it.raw })),
            Stmt::EmitExpr(it) => {
                let value = self.expression(&it.expr);
                let expr = if self.is_captured {
                    value
                } else {
                    filter(INSERT, value, [], it.expr.span())
                };
                Stmt::EmitExpr(like(it, ast::EmitExpr { expr }))
            }
            Stmt::ForLoop(it) => Stmt::ForLoop(like(it, self.for_loop(it)?)),
            Stmt::IfCond(it) => {
                let expr = self.expression(&it.expr);
                let true_body = self.body(&it.true_body)?;
                let false_body = self.body(&it.false_body)?;
                Stmt::IfCond(like(it, ast::IfCond { expr, true_body, false_body }))
            }
            Stmt::WithBlock(it) => {
                let assignments = it
                    .assignments
                    .iter()
                    .map(|(target, value)| self.assignment(target, value))
                    .collect();
                Stmt::WithBlock(like(
                    it,
                    ast::WithBlock { assignments, body: self.body(&it.body)? },
                ))
            }
            Stmt::Set(it) => {
                let (target, expr) = self.assignment(&it.target, &it.expr);
                Stmt::Set(like(it, ast::Set { target, expr }))
            }
            Stmt::SetBlock(it) => {
                let target = self.target(&it.target);
                let filter = self.optional(&it.filter);
                Stmt::SetBlock(like(
                    it,
                    ast::SetBlock { target, filter, body: self.captured(&it.body)? },
                ))
            }
            Stmt::FilterBlock(it) => {
                let filter = self.expression(&it.filter);
                let body = self.captured(&it.body)?;
                Stmt::FilterBlock(like(
                    it,
                    ast::FilterBlock { filter, filter_span: it.filter_span, body },
                ))
            }
            Stmt::AutoEscape(it) => {
                let enabled = self.expression(&it.enabled);
                Stmt::AutoEscape(like(it, ast::AutoEscape { enabled, body: self.body(&it.body)? }))
            }
            Stmt::Macro(it) => Stmt::Macro(self.macro_definition(it)?),
            Stmt::CallBlock(it) => {
                let call = self.call(&it.call);
                let macro_decl = self.macro_definition(&it.macro_decl)?;
                Stmt::CallBlock(like(
                    it,
                    ast::CallBlock { call, call_expr_span: it.call_expr_span, macro_decl },
                ))
            }
            Stmt::Do(it) => Stmt::Do(like(it, ast::Do { call: self.call(&it.call) })),
            Stmt::Continue(it) => Stmt::Continue(like(it, ast::Continue)),
            Stmt::Break(it) => Stmt::Break(like(it, ast::Break)),
            #[allow(
                unreachable_patterns,
                reason = "another crate in the build can turn more statements on"
            )]
            _ => return Err("a template cannot include, import or extend another".into()),
        })
    }

    pub fn expression<'a>(&mut self, expression: &Expr<'a>) -> Expr<'a> {
        let span = expression.span();
        let admitted = |made| filter(ADMIT, made, [], span);
        match expression {
            Expr::Const(it) => Expr::Const(like(it, ast::Const { value: it.value.clone() })),
            Expr::Var(it) => {
                self.reads.used.insert((it.id.into(), None));
                variable(it)
            }
            Expr::GetAttr(it) => {
                let expr = self.parent(&it.expr, Some(it.name));
                Expr::GetAttr(like(it, ast::GetAttr { expr, name: it.name }))
            }
            Expr::GetItem(it) => {
                let parent = self.parent(&it.expr, constant_text(&it.subscript_expr));
                let expr = filter(SCAN, parent, [], it.expr.span());
                let subscript_expr = self.expression(&it.subscript_expr);
                Expr::GetItem(like(it, ast::GetItem { expr, subscript_expr }))
            }
            Expr::Slice(it) => {
                // minijinja takes a slice of nothing for an empty list.
                let expr = filter(DEFINED, self.expression(&it.expr), [], it.expr.span());
                let [start, stop, step] =
                    [&it.start, &it.stop, &it.step].map(|bound| self.optional(bound));
                admitted(Expr::Slice(like(it, ast::Slice { expr, start, stop, step })))
            }
            Expr::UnaryOp(it) => {
                #[expect(clippy::needless_match, reason = "the kind is neither Copy nor Clone")]
                let op = match it.op {
                    ast::UnaryOpKind::Not => ast::UnaryOpKind::Not,
                    ast::UnaryOpKind::Neg => ast::UnaryOpKind::Neg,
                };
                Expr::UnaryOp(like(it, ast::UnaryOp { op, expr: self.expression(&it.expr) }))
            }
            Expr::BinOp(it) => self.binary(it),
            Expr::Compare(it) => {
                let links = it.ops.iter().map(|link| (comparison(link.op), &link.expr));
                self.comparison(&it.expr, &links.collect::<Vec<_>>(), span)
            }
            Expr::IfExpr(it) => {
                let test_expr = self.expression(&it.test_expr);
                let true_expr = self.expression(&it.true_expr);
                let false_expr = self.optional(&it.false_expr);
                Expr::IfExpr(like(it, ast::IfExpr { test_expr, true_expr, false_expr }))
            }
            Expr::Filter(it) => {
                let expr = self.optional(&it.expr);
                let args = self.arguments(&it.args);
                Expr::Filter(like(it, ast::Filter { name: checked(it.name), expr, args }))
            }
            Expr::Test(it) => {
                let mut expr = self.expression(&it.expr);
                if SCANNING_TESTS.contains(&it.name) {
                    expr = filter(SCAN, expr, [], it.expr.span());
                }
                Expr::Test(like(
                    it,
                    ast::Test { name: it.name, expr, args: self.arguments(&it.args) },
                ))
            }
            Expr::Call(it) => admitted(Expr::Call(self.call(it))),
            Expr::List(it) => {
                admitted(Expr::List(like(it, ast::List { items: self.each(&it.items) })))
            }
            Expr::Tuple(it) => {
                admitted(Expr::Tuple(like(it, ast::Tuple { items: self.each(&it.items) })))
            }
            Expr::Map(it) => {
                let keys = self.each(&it.keys);
                admitted(Expr::Map(like(it, ast::Map { keys, values: self.each(&it.values) })))
            }
        }
    }

    fn binary<'a>(&mut self, it: &Spanned<ast::BinOp<'a>>) -> Expr<'a> {
        let operator = match it.op {
            BinOpKind::Eq => Some("=="),
            BinOpKind::Ne => Some("!="),
            BinOpKind::Lt => Some("<"),
            BinOpKind::Lte => Some("<="),
            BinOpKind::Gt => Some(">"),
            BinOpKind::Gte => Some(">="),
            BinOpKind::In => Some("in"),
            _ => None,
        };
        if let Some(operator) = operator {
            return self.comparison(&it.left, &[(operator, &it.right)], it.span());
        }
        let left = self.expression(&it.left);
        let right = self.expression(&it.right);
        let result = match it.op {
            BinOpKind::Concat => filter(CONCATENATE, left, [right], it.span()),
            op => Expr::BinOp(like(it, ast::BinOp { op, left, right })),
        };
        match it.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => result,
            _ => filter(ADMIT, result, [], it.span()),
        }
    }

    fn comparison<'a>(
        &mut self,
        first: &Expr<'a>,
        links: &[(&str, &Expr<'a>)],
        span: Span,
    ) -> Expr<'a> {
        let mut rest = Vec::new();
        for (operator, operand) in links {
            rest.push(Expr::Const(Spanned::new(ast::Const { value: (*operator).into() }, span)));
            rest.push(match (links, constant_text(first)) {
                // `"review" in outputs` needs that one output, and not all of them.
                ([("in" | "not in", Expr::Var(root))], Some(member)) => {
                    self.reads.tested.insert((root.id.into(), Some(member.trim_end().into())));
                    variable(root)
                }
                _ => self.expression(operand),
            });
        }
        filter(COMPARE, self.expression(first), rest, span)
    }

    /// The value that `member` is looked up in. If that is a name, only this member of it is read.
    fn parent<'a>(&mut self, parent: &Expr<'a>, member: Option<&str>) -> Expr<'a> {
        let Expr::Var(root) = parent else { return self.expression(parent) };
        self.reads.used.insert((root.id.into(), member.map(Into::into)));
        variable(root)
    }

    fn assignment<'a>(&mut self, target: &Expr<'a>, value: &Expr<'a>) -> (Expr<'a>, Expr<'a>) {
        let mut rewritten = self.expression(value);
        if !matches!(target, Expr::Var(_)) {
            rewritten = filter(ADMIT_MEMBER, rewritten, [], value.span());
        }
        (self.target(target), rewritten)
    }

    fn target<'a>(&mut self, target: &Expr<'a>) -> Expr<'a> {
        match target {
            Expr::Var(it) => {
                self.reads.locals.insert(it.id.into());
                variable(it)
            }
            Expr::List(it) => Expr::List(like(it, ast::List { items: self.targets(&it.items) })),
            Expr::Tuple(it) => Expr::Tuple(like(it, ast::Tuple { items: self.targets(&it.items) })),
            member_of_namespace => self.expression(member_of_namespace),
        }
    }

    fn targets<'a>(&mut self, targets: &[Expr<'a>]) -> Vec<Expr<'a>> {
        targets.iter().map(|target| self.target(target)).collect()
    }

    fn for_loop<'a>(&mut self, it: &ast::ForLoop<'a>) -> Result<ast::ForLoop<'a>, String> {
        self.reads.locals.insert("loop".into());
        let mut body = |body| if it.recursive { self.captured(body) } else { self.body(body) };
        Ok(ast::ForLoop {
            body: body(&it.body)?,
            else_body: body(&it.else_body)?,
            target: self.target(&it.target),
            iter: filter(SCAN, self.expression(&it.iter), [], it.iter.span()),
            filter_expr: self.optional(&it.filter_expr),
            recursive: it.recursive,
        })
    }

    fn macro_definition<'a>(
        &mut self,
        it: &Spanned<ast::Macro<'a>>,
    ) -> Result<Spanned<ast::Macro<'a>>, String> {
        self.reads.locals.extend([it.name, "caller"].map(Into::into));
        let args = self.targets(&it.args);
        let defaults = self.each(&it.defaults);
        Ok(like(it, ast::Macro { name: it.name, args, defaults, body: self.captured(&it.body)? }))
    }

    fn call<'a>(&mut self, it: &Spanned<ast::Call<'a>>) -> Spanned<ast::Call<'a>> {
        let expr = self.expression(&it.expr);
        // `loop.changed` compares the whole of its arguments, and a recursive `loop` goes through its one.
        let charge = if matches!(it.expr, Expr::GetAttr(_)) { ADMIT } else { SCAN };
        let charged = |argument| match argument {
            CallArg::Pos(value) => CallArg::Pos(filter(charge, value, [], it.span())),
            CallArg::PosSplat(values) => CallArg::PosSplat(filter(ADMIT, values, [], it.span())),
            named => named,
        };
        let args = self.arguments(&it.args).into_iter().map(charged).collect();
        like(it, ast::Call { expr, args })
    }

    fn arguments<'a>(&mut self, arguments: &[CallArg<'a>]) -> Vec<CallArg<'a>> {
        let rewrite = |argument: &CallArg<'a>| match argument {
            CallArg::Pos(value) => CallArg::Pos(self.expression(value)),
            CallArg::Kwarg(name, value) => CallArg::Kwarg(name, self.expression(value)),
            CallArg::PosSplat(value) => CallArg::PosSplat(self.expression(value)),
            CallArg::KwargSplat(value) => CallArg::KwargSplat(self.expression(value)),
        };
        arguments.iter().map(rewrite).collect()
    }

    fn body<'a>(&mut self, body: &[Stmt<'a>]) -> Result<Vec<Stmt<'a>>, String> {
        body.iter().map(|statement| self.statement(statement)).collect()
    }

    fn captured<'a>(&mut self, body: &[Stmt<'a>]) -> Result<Vec<Stmt<'a>>, String> {
        let was_captured = std::mem::replace(&mut self.is_captured, true);
        let body = self.body(body);
        self.is_captured = was_captured;
        body
    }

    fn each<'a>(&mut self, expressions: &[Expr<'a>]) -> Vec<Expr<'a>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    fn optional<'a>(&mut self, expression: &Option<Expr<'a>>) -> Option<Expr<'a>> {
        expression.as_ref().map(|expression| self.expression(expression))
    }
}

/// A node at the same place in the source as `original`.
fn like<T, U>(original: &Spanned<T>, node: U) -> Spanned<U> {
    Spanned::new(node, original.span())
}

fn variable<'a>(it: &Spanned<ast::Var<'a>>) -> Expr<'a> {
    Expr::Var(like(it, ast::Var { id: it.id }))
}

fn filter<'a>(
    name: &'a str,
    input: Expr<'a>,
    rest: impl IntoIterator<Item = Expr<'a>>,
    span: Span,
) -> Expr<'a> {
    let args = rest.into_iter().map(CallArg::Pos).collect();
    Expr::Filter(Spanned::new(ast::Filter { name, expr: Some(input), args }, span))
}

fn constant_text<'e>(expression: &'e Expr<'_>) -> Option<&'e str> {
    match expression {
        Expr::Const(constant) => constant.value.as_str(),
        _ => None,
    }
}

fn comparison(kind: CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
