//! Rewrites a syntax tree so that each operand passes through [`CHECK_FILTER`].

use std::collections::BTreeSet;

use minijinja::{
    Error,
    machinery::ast::{self, CallArg, Expr, Spanned, UnaryOpKind},
};

use super::{build_error, limits::CHECK_FILTER};

/// This module and the code generator recurse once for each level.
const MAX_DEPTH: usize = 200;

/// Returns the new tree, and the variables and functions that it refers to.
pub(super) fn instrument_operands<'s>(
    tree: &Expr<'s>,
) -> Result<(Expr<'s>, BTreeSet<&'s str>), Error> {
    let mut rewriter = Rewriter::default();
    // The result is no operand. It is limited as it is converted.
    Ok((rewriter.rewrite_node(tree)?, rewriter.names))
}

#[derive(Default)]
struct Rewriter<'s> {
    names: BTreeSet<&'s str>,
    depth: usize,
}

/// Builds the variant of [`Expr`] that holds the struct of the same name.
macro_rules! node {
    ($span:expr, $kind:ident $fields:tt) => {
        Expr::$kind(Spanned::new(ast::$kind $fields, $span))
    };
}

impl<'s> Rewriter<'s> {
    fn wrap_operand(&mut self, operand: &Expr<'s>) -> Result<Expr<'s>, Error> {
        let expr = self.rewrite_node(operand)?;
        // A literal is no longer than the source. minijinja folds only those with small results.
        if matches!(expr, Expr::Const(_)) {
            return Ok(expr);
        }
        Ok(node!(operand.span(), Filter { name: CHECK_FILTER, expr: Some(expr), args: Vec::new() }))
    }

    fn wrap_optional(&mut self, operand: &Option<Expr<'s>>) -> Result<Option<Expr<'s>>, Error> {
        operand.as_ref().map(|operand| self.wrap_operand(operand)).transpose()
    }

    fn wrap_all(&mut self, operands: &[Expr<'s>]) -> Result<Vec<Expr<'s>>, Error> {
        operands.iter().map(|operand| self.wrap_operand(operand)).collect()
    }

    fn wrap_arguments(&mut self, arguments: &[CallArg<'s>]) -> Result<Vec<CallArg<'s>>, Error> {
        let wrap = |argument: &CallArg<'s>| {
            Ok(match argument {
                CallArg::Pos(value) => CallArg::Pos(self.wrap_operand(value)?),
                CallArg::Kwarg(name, value) => CallArg::Kwarg(name, self.wrap_operand(value)?),
                CallArg::PosSplat(value) => CallArg::PosSplat(self.wrap_operand(value)?),
                CallArg::KwargSplat(value) => CallArg::KwargSplat(self.wrap_operand(value)?),
            })
        };
        arguments.iter().map(wrap).collect()
    }

    /// Wraps the operands of `node`, but not `node` itself.
    fn rewrite_node(&mut self, node: &Expr<'s>) -> Result<Expr<'s>, Error> {
        if self.depth == MAX_DEPTH {
            return Err(build_error(format!(
                "operators nest deeper than the limit of {MAX_DEPTH}"
            )));
        }
        self.depth += 1;
        let span = node.span();
        let rewritten = match node {
            Expr::Var(variable) => {
                self.names.insert(variable.id);
                node!(span, Var { id: variable.id })
            }
            Expr::Const(literal) => node!(span, Const { value: literal.value.clone() }),
            // A lookup or a call does not traverse its receiver, so that is not measured.
            Expr::GetAttr(lookup) => {
                node!(span, GetAttr { expr: self.rewrite_node(&lookup.expr)?, name: lookup.name })
            }
            Expr::GetItem(lookup) => node!(
                span,
                GetItem {
                    expr: self.rewrite_node(&lookup.expr)?,
                    subscript_expr: self.wrap_operand(&lookup.subscript_expr)?,
                }
            ),
            Expr::Call(call) => node!(
                span,
                Call {
                    expr: self.rewrite_node(&call.expr)?,
                    args: self.wrap_arguments(&call.args)?,
                }
            ),
            Expr::Slice(slice) => node!(
                span,
                Slice {
                    expr: self.wrap_operand(&slice.expr)?,
                    start: self.wrap_optional(&slice.start)?,
                    stop: self.wrap_optional(&slice.stop)?,
                    step: self.wrap_optional(&slice.step)?,
                }
            ),
            Expr::UnaryOp(unary) => {
                #[expect(clippy::needless_match, reason = "`UnaryOpKind` is not `Clone`")]
                let op = match unary.op {
                    UnaryOpKind::Not => UnaryOpKind::Not,
                    UnaryOpKind::Neg => UnaryOpKind::Neg,
                };
                node!(span, UnaryOp { op, expr: self.wrap_operand(&unary.expr)? })
            }
            Expr::BinOp(binary) => node!(
                span,
                BinOp {
                    op: binary.op,
                    left: self.wrap_operand(&binary.left)?,
                    right: self.wrap_operand(&binary.right)?,
                }
            ),
            Expr::Compare(chain) => {
                let expr = self.wrap_operand(&chain.expr)?;
                let ops = chain.ops.iter().map(|link| {
                    Ok(ast::CompareOp { op: link.op, expr: self.wrap_operand(&link.expr)? })
                });
                node!(span, Compare { expr, ops: ops.collect::<Result<_, Error>>()? })
            }
            Expr::IfExpr(conditional) => node!(
                span,
                IfExpr {
                    test_expr: self.wrap_operand(&conditional.test_expr)?,
                    true_expr: self.wrap_operand(&conditional.true_expr)?,
                    false_expr: self.wrap_optional(&conditional.false_expr)?,
                }
            ),
            Expr::Filter(filter) => node!(
                span,
                Filter {
                    name: filter.name,
                    expr: self.wrap_optional(&filter.expr)?,
                    args: self.wrap_arguments(&filter.args)?,
                }
            ),
            Expr::Test(test) => node!(
                span,
                Test {
                    name: test.name,
                    expr: self.wrap_operand(&test.expr)?,
                    args: self.wrap_arguments(&test.args)?,
                }
            ),
            Expr::List(list) => node!(span, List { items: self.wrap_all(&list.items)? }),
            Expr::Tuple(tuple) => node!(span, Tuple { items: self.wrap_all(&tuple.items)? }),
            Expr::Map(map) => node!(
                span,
                Map { keys: self.wrap_all(&map.keys)?, values: self.wrap_all(&map.values)? }
            ),
        };
        self.depth -= 1;
        Ok(rewritten)
    }
}
