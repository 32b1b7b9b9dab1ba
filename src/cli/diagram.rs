//! A workflow's graph as text, Mermaid and DOT.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::RangeInclusive;

use midrun::Result;
use midrun_core::log::fact::NodeKind;
use midrun_core::workflow::{Definition, Edge, Node, Workflow};
use unicode_width::UnicodeWidthStr;

use crate::text::one_line;

/// A node in a drawing that reads from top to bottom. Edges that do not lead to the next row run in
/// lanes on the left.
pub struct Row<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    pub lanes: String,
}

impl Row<'_> {
    /// `allow → merge, ask → approve`.
    pub fn edges(&self) -> String {
        let edge = |(edge, to): (Edge<'_>, &str)| match edge {
            Edge::Next => format!("→ {to}"),
            other => format!("{} → {to}", one_line(other.label())),
        };
        let exit =
            self.node.exit.as_ref().map_or("end".into(), |exit| format!("exit {}", one_line(exit)));
        let ending = self.node.is_ending().then_some(exit);
        ending.into_iter().chain(self.node.edges().map(edge)).collect::<Vec<_>>().join(", ")
    }
}

/// Lanes beyond `max_lanes` are left out; each row's [`Row::edges`] still names them all.
pub fn rows(workflow: &Workflow, max_lanes: usize) -> Vec<Row<'_>> {
    let order = top_to_bottom(workflow);
    let mut lanes = Lanes { lanes: Vec::new(), heads: vec![' '; order.len()] };
    for jump in jumps(&order) {
        lanes.add(&jump, max_lanes);
    }
    let row = |(index, &(name, node))| Row { name, node, lanes: lanes.draw(index) };
    order.iter().enumerate().map(row).collect()
}

/// All the edges to one row that do not come from the row above it. They share a lane.
struct Jump {
    to: usize,
    /// The rows that they come from, and the row that they go to.
    stops: BTreeSet<usize>,
}

impl Jump {
    fn span(&self) -> RangeInclusive<usize> {
        *self.stops.first().unwrap_or(&self.to)..=*self.stops.last().unwrap_or(&self.to)
    }
}

/// The shortest come first, and so get the lanes nearest to the names.
fn jumps(order: &[(&str, &Node)]) -> Vec<Jump> {
    let row_of: BTreeMap<&str, usize> =
        order.iter().enumerate().map(|(row, (name, _))| (*name, row)).collect();
    let mut by_target = BTreeMap::new();
    for (from, (_, node)) in order.iter().enumerate() {
        for (_, target) in node.edges() {
            if let Some(&to) = row_of.get(target)
                && to != from + 1
            {
                by_target
                    .entry(to)
                    .or_insert_with(|| Jump { to, stops: [to].into() })
                    .stops
                    .insert(from);
            }
        }
    }
    let mut jumps: Vec<Jump> = by_target.into_values().collect();
    jumps.sort_by_key(|jump| jump.span().count());
    jumps
}

/// A character for each row, in each lane and in the column between the lanes and the names.
struct Lanes {
    lanes: Vec<Vec<char>>,
    heads: Vec<char>,
}

impl Lanes {
    fn add(&mut self, jump: &Jump, max_lanes: usize) {
        let span = jump.span();
        let is_free = |lane: &Vec<char>| lane[span.clone()].iter().all(|&cell| cell == ' ');
        let lane = self.lanes.iter().position(is_free).unwrap_or(self.lanes.len());
        if lane == max_lanes {
            return;
        }
        if lane == self.lanes.len() {
            self.lanes.push(vec![' '; self.heads.len()]);
        }
        for row in span.clone() {
            self.lanes[lane][row] = match (row == *span.start(), row == *span.end()) {
                (true, true) => '↻',
                (true, false) => '╭',
                (false, true) => '╰',
                _ if jump.stops.contains(&row) => '├',
                _ => '│',
            };
        }
        for &row in &jump.stops {
            let is_target = row == jump.to || self.heads[row] == '▸';
            self.heads[row] = if is_target { '▸' } else { '─' };
        }
    }

    /// A line runs from the outermost lane that stops at this row, across the others, to the name.
    fn draw(&self, row: usize) -> String {
        let mut text = String::new();
        let mut is_crossed = false;
        for lane in self.lanes.iter().rev() {
            let cell = match lane[row] {
                ' ' if is_crossed => '─',
                '╭' if is_crossed => '┬',
                '╰' if is_crossed => '┴',
                '├' if is_crossed => '┼',
                other => other,
            };
            is_crossed |= !matches!(cell, ' ' | '│');
            text.push(cell);
        }
        text.push(self.heads[row]);
        text
    }
}

/// Reverse postorder, which puts each node above those that it leads to, loops aside. The first edge
/// is followed last, so that its target comes next.
fn top_to_bottom(workflow: &Workflow) -> Vec<(&str, &Node)> {
    let mut order = Vec::new();
    let mut seen = BTreeSet::new();
    let mut stack = vec![(workflow.start.as_str(), false)];
    while let Some((name, finished)) = stack.pop() {
        let Some(node) = workflow.nodes.get(name) else { continue };
        if finished {
            order.push((name, node));
        } else if seen.insert(name) {
            stack.push((name, true));
            stack.extend(node.edges().map(|(_, to)| (to, false)));
        }
    }
    order.reverse();
    order
}

/// The root, and each workflow that it includes, under the first path at which it is mounted.
fn parts(definition: &Definition) -> Result<Vec<(String, &Workflow)>> {
    let mut parts = vec![(String::new(), definition.root())];
    let mut next = 0;
    while let Some((mount, workflow)) = parts.get(next).cloned() {
        for (name, _) in
            workflow.nodes.iter().filter(|(_, node)| node.body().kind() == NodeKind::Include)
        {
            let path = midrun::NodePath::new(&mount, name).to_string();
            let child = definition.mounted(&path)?;
            if !parts.iter().any(|(_, known)| std::ptr::eq(*known, child)) {
                parts.push((path, child));
            }
        }
        next += 1;
    }
    Ok(parts)
}

pub fn text(definition: &Definition) -> Result<String> {
    let draw = |(mount, workflow): (String, &Workflow)| {
        let rows = rows(workflow, 12);
        let width = rows.iter().map(|row| row.name.width()).max().unwrap_or(0);
        let place = if mount.is_empty() { String::new() } else { format!(", included at {mount}") };
        let line = |row: &Row<'_>| {
            let line = format!(
                "{} {:<width$}  {:<10}  {}",
                row.lanes,
                row.name,
                row.node.body().kind(),
                row.edges()
            );
            line.trim_end().to_owned() + "\n"
        };
        format!(
            "{}{place}\n{}",
            one_line(&workflow.name),
            rows.iter().map(line).collect::<String>()
        )
    };
    Ok(parts(definition)?.into_iter().map(draw).collect::<Vec<_>>().join("\n"))
}

pub fn mermaid(definition: &Definition) -> Result<String> {
    // Anything but letters and digits goes as an entity, so no name can become syntax.
    let quote = |text: &str| -> String {
        let plain = |c: char| c.is_alphanumeric() || " _-".contains(c);
        text.chars().map(|c| if plain(c) { c.into() } else { format!("#{};", c as u32) }).collect()
    };
    let mut out = String::from("flowchart TD\n");
    for (part, (_, workflow)) in parts(definition)?.into_iter().enumerate() {
        let _ = writeln!(out, "  subgraph w{part}[\"{}\"]", quote(&workflow.name));
        for (name, node) in top_to_bottom(workflow) {
            let (open, close) = match node.body().kind() {
                NodeKind::Route => ("{", "}"),
                NodeKind::Checkpoint => ("{{", "}}"),
                NodeKind::Include => ("[[", "]]"),
                NodeKind::Agent => ("([", "])"),
                _ => ("[", "]"),
            };
            let _ = writeln!(out, "    w{part}_{name}{open}\"{name}\"{close}");
            for (edge, to) in node.edges() {
                let arrow =
                    if matches!(edge, Edge::OnFailure | Edge::OnTimeout) { "-.->" } else { "-->" };
                let label = if edge == Edge::Next {
                    String::new()
                } else {
                    format!("|\"{}\"|", quote(edge.label()))
                };
                let _ = writeln!(out, "    w{part}_{name} {arrow}{label} w{part}_{to}");
            }
        }
        out += "  end\n";
    }
    Ok(out)
}

pub fn dot(definition: &Definition) -> Result<String> {
    let quote =
        |text: &str| format!("\"{}\"", one_line(text).replace('\\', "\\\\").replace('"', "\\\""));
    let mut out = String::from("digraph {\n");
    for (part, (_, workflow)) in parts(definition)?.into_iter().enumerate() {
        let _ = writeln!(out, "  subgraph cluster_{part} {{\n    label={};", quote(&workflow.name));
        for (name, node) in top_to_bottom(workflow) {
            let shape = match node.body().kind() {
                NodeKind::Route => "diamond",
                NodeKind::Checkpoint => "hexagon",
                NodeKind::Include => "component",
                NodeKind::Agent => "ellipse",
                _ => "box",
            };
            let _ = writeln!(out, "    w{part}_{name} [label=\"{name}\", shape={shape}];");
            for (edge, to) in node.edges() {
                let style = if matches!(edge, Edge::OnFailure | Edge::OnTimeout) {
                    "dashed"
                } else {
                    "solid"
                };
                let label = quote(if edge == Edge::Next { "" } else { edge.label() });
                let _ = writeln!(
                    out,
                    "    w{part}_{name} -> w{part}_{to} [label={label}, style={style}];"
                );
            }
        }
        out += "  }\n";
    }
    Ok(out + "}\n")
}
