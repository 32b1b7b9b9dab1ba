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
            Stmt::Template(node) => Stmt::Template(in_place_of(
                node,
                ast::Template { children: self.body(&node.children)? },
            )),
            Stmt::EmitRaw(node) => Stmt::EmitRaw(in_place_of(node, ast::EmitRaw { raw: node.raw })),
            Stmt::EmitExpr(node) => {
                let value = self.expression(&node.expr);
                let expr = if self.is_captured {
                    value
                } else {
                    filter(INSERT, value, [], node.expr.span())
                };
                Stmt::EmitExpr(in_place_of(node, ast::EmitExpr { expr }))
            }
            Stmt::ForLoop(node) => Stmt::ForLoop(in_place_of(node, self.for_loop(node)?)),
            Stmt::IfCond(node) => {
                let expr = self.expression(&node.expr);
                let true_body = self.body(&node.true_body)?;
                let false_body = self.body(&node.false_body)?;
                Stmt::IfCond(in_place_of(node, ast::IfCond { expr, true_body, false_body }))
            }
            Stmt::WithBlock(node) => {
                let assignments = node
                    .assignments
                    .iter()
                    .map(|(target, value)| self.assignment(target, value))
                    .collect();
                Stmt::WithBlock(in_place_of(
                    node,
                    ast::WithBlock { assignments, body: self.body(&node.body)? },
                ))
            }
            Stmt::Set(node) => {
                let (target, expr) = self.assignment(&node.target, &node.expr);
                Stmt::Set(in_place_of(node, ast::Set { target, expr }))
            }
            Stmt::SetBlock(node) => {
                let target = self.target(&node.target);
                let filter = self.optional(&node.filter);
                Stmt::SetBlock(in_place_of(
                    node,
                    ast::SetBlock { target, filter, body: self.captured(&node.body)? },
                ))
            }
            Stmt::FilterBlock(node) => {
                let filter = self.expression(&node.filter);
                let body = self.captured(&node.body)?;
                Stmt::FilterBlock(in_place_of(
                    node,
                    ast::FilterBlock { filter, filter_span: node.filter_span, body },
                ))
            }
            Stmt::AutoEscape(node) => {
                let enabled = self.expression(&node.enabled);
                Stmt::AutoEscape(in_place_of(
                    node,
                    ast::AutoEscape { enabled, body: self.body(&node.body)? },
                ))
            }
            Stmt::Macro(node) => Stmt::Macro(self.macro_definition(node)?),
            Stmt::CallBlock(node) => {
                let call = self.call(&node.call);
                let macro_decl = self.macro_definition(&node.macro_decl)?;
                Stmt::CallBlock(in_place_of(
                    node,
                    ast::CallBlock { call, call_expr_span: node.call_expr_span, macro_decl },
                ))
            }
            Stmt::Do(node) => Stmt::Do(in_place_of(node, ast::Do { call: self.call(&node.call) })),
            Stmt::Continue(node) => Stmt::Continue(in_place_of(node, ast::Continue)),
            Stmt::Break(node) => Stmt::Break(in_place_of(node, ast::Break)),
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
            Expr::Const(node) => {
                Expr::Const(in_place_of(node, ast::Const { value: node.value.clone() }))
            }
            Expr::Var(node) => {
                self.reads.used.insert((node.id.into(), None));
                variable(node)
            }
            Expr::GetAttr(node) => {
                let expr = self.parent(&node.expr, Some(node.name));
                Expr::GetAttr(in_place_of(node, ast::GetAttr { expr, name: node.name }))
            }
            Expr::GetItem(node) => {
                let parent = self.parent(&node.expr, constant_text(&node.subscript_expr));
                let expr = filter(SCAN, parent, [], node.expr.span());
                let subscript_expr = self.expression(&node.subscript_expr);
                Expr::GetItem(in_place_of(node, ast::GetItem { expr, subscript_expr }))
            }
            Expr::Slice(node) => {
                // minijinja takes a slice of nothing for an empty list.
                let expr = filter(DEFINED, self.expression(&node.expr), [], node.expr.span());
                let [start, stop, step] =
                    [&node.start, &node.stop, &node.step].map(|bound| self.optional(bound));
                admitted(Expr::Slice(in_place_of(node, ast::Slice { expr, start, stop, step })))
            }
            Expr::UnaryOp(node) => {
                #[expect(clippy::needless_match, reason = "the kind is neither Copy nor Clone")]
                let op = match node.op {
                    ast::UnaryOpKind::Not => ast::UnaryOpKind::Not,
                    ast::UnaryOpKind::Neg => ast::UnaryOpKind::Neg,
                };
                Expr::UnaryOp(in_place_of(
                    node,
                    ast::UnaryOp { op, expr: self.expression(&node.expr) },
                ))
            }
            Expr::BinOp(node) => self.binary(node),
            Expr::Compare(node) => {
                let links = node.ops.iter().map(|link| (operator_of(link.op), &link.expr));
                self.comparison(&node.expr, &links.collect::<Vec<_>>(), span)
            }
            Expr::IfExpr(node) => {
                let test_expr = self.expression(&node.test_expr);
                let true_expr = self.expression(&node.true_expr);
                let false_expr = self.optional(&node.false_expr);
                Expr::IfExpr(in_place_of(node, ast::IfExpr { test_expr, true_expr, false_expr }))
            }
            Expr::Filter(node) => {
                let expr = self.optional(&node.expr);
                let args = self.arguments(&node.args);
                Expr::Filter(in_place_of(
                    node,
                    ast::Filter { name: checked(node.name), expr, args },
                ))
            }
            Expr::Test(node) => {
                let mut expr = self.expression(&node.expr);
                if SCANNING_TESTS.contains(&node.name) {
                    expr = filter(SCAN, expr, [], node.expr.span());
                }
                Expr::Test(in_place_of(
                    node,
                    ast::Test { name: node.name, expr, args: self.arguments(&node.args) },
                ))
            }
            Expr::Call(node) => admitted(Expr::Call(self.call(node))),
            Expr::List(node) => {
                admitted(Expr::List(in_place_of(node, ast::List { items: self.each(&node.items) })))
            }
            Expr::Tuple(node) => admitted(Expr::Tuple(in_place_of(
                node,
                ast::Tuple { items: self.each(&node.items) },
            ))),
            Expr::Map(node) => {
                let keys = self.each(&node.keys);
                admitted(Expr::Map(in_place_of(
                    node,
                    ast::Map { keys, values: self.each(&node.values) },
                )))
            }
        }
    }

    fn binary<'a>(&mut self, node: &Spanned<ast::BinOp<'a>>) -> Expr<'a> {
        let operator = match node.op {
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
            return self.comparison(&node.left, &[(operator, &node.right)], node.span());
        }
        let left = self.expression(&node.left);
        let right = self.expression(&node.right);
        let result = match node.op {
            BinOpKind::Concat => filter(CONCATENATE, left, [right], node.span()),
            op => Expr::BinOp(in_place_of(node, ast::BinOp { op, left, right })),
        };
        match node.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => result,
            _ => filter(ADMIT, result, [], node.span()),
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
            Expr::Var(node) => {
                self.reads.locals.insert(node.id.into());
                variable(node)
            }
            Expr::List(node) => {
                Expr::List(in_place_of(node, ast::List { items: self.targets(&node.items) }))
            }
            Expr::Tuple(node) => {
                Expr::Tuple(in_place_of(node, ast::Tuple { items: self.targets(&node.items) }))
            }
            member_of_namespace => self.expression(member_of_namespace),
        }
    }

    fn targets<'a>(&mut self, targets: &[Expr<'a>]) -> Vec<Expr<'a>> {
        targets.iter().map(|target| self.target(target)).collect()
    }

    fn for_loop<'a>(&mut self, node: &ast::ForLoop<'a>) -> Result<ast::ForLoop<'a>, String> {
        self.reads.locals.insert("loop".into());
        let mut body = |body| if node.recursive { self.captured(body) } else { self.body(body) };
        Ok(ast::ForLoop {
            body: body(&node.body)?,
            else_body: body(&node.else_body)?,
            target: self.target(&node.target),
            iter: filter(SCAN, self.expression(&node.iter), [], node.iter.span()),
            filter_expr: self.optional(&node.filter_expr),
            recursive: node.recursive,
        })
    }

    fn macro_definition<'a>(
        &mut self,
        node: &Spanned<ast::Macro<'a>>,
    ) -> Result<Spanned<ast::Macro<'a>>, String> {
        self.reads.locals.extend([node.name, "caller"].map(Into::into));
        let args = self.targets(&node.args);
        let defaults = self.each(&node.defaults);
        Ok(in_place_of(
            node,
            ast::Macro { name: node.name, args, defaults, body: self.captured(&node.body)? },
        ))
    }

    fn call<'a>(&mut self, node: &Spanned<ast::Call<'a>>) -> Spanned<ast::Call<'a>> {
        let expr = self.expression(&node.expr);
        // `loop.changed` compares the whole of its arguments, and a recursive `loop` goes through its one.
        let charge = if matches!(node.expr, Expr::GetAttr(_)) { ADMIT } else { SCAN };
        let charged = |argument| match argument {
            CallArg::Pos(value) => CallArg::Pos(filter(charge, value, [], node.span())),
            CallArg::PosSplat(values) => CallArg::PosSplat(filter(ADMIT, values, [], node.span())),
            named => named,
        };
        let args = self.arguments(&node.args).into_iter().map(charged).collect();
        in_place_of(node, ast::Call { expr, args })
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
fn in_place_of<T, U>(original: &Spanned<T>, new: U) -> Spanned<U> {
    Spanned::new(new, original.span())
}

fn variable<'a>(node: &Spanned<ast::Var<'a>>) -> Expr<'a> {
    Expr::Var(in_place_of(node, ast::Var { id: node.id }))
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

fn operator_of(kind: CompareOpKind) -> &'static str {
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
