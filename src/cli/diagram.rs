//! A workflow's graph as text, Mermaid and DOT.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use midrun::Result;
use midrun_core::workflow::{Definition, Edge, Node, NodeKind, Workflow};
use unicode_width::UnicodeWidthStr;

use crate::out::one_line;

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
    let place: BTreeMap<&str, usize> =
        order.iter().enumerate().map(|(row, (name, _))| (*name, row)).collect();
    // All jumps to one node share a lane.
    let mut jumps: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for (from, (_, node)) in order.iter().enumerate() {
        for to in
            node.edges().filter_map(|(_, to)| place.get(to).copied()).filter(|&to| to != from + 1)
        {
            jumps.entry(to).or_insert_with(|| [to].into()).insert(from);
        }
    }
    let span = |stops: &BTreeSet<usize>| {
        stops.first().copied().unwrap_or(0)..=stops.last().copied().unwrap_or(0)
    };
    let mut shortest_first: Vec<_> = jumps.iter().collect();
    shortest_first.sort_by_key(|(_, stops)| span(stops).count());
    let mut lanes: Vec<Vec<char>> = Vec::new();
    let mut heads = vec![' '; order.len()];
    for (&to, stops) in shortest_first {
        let free = lanes
            .iter()
            .position(|lane| span(stops).all(|row| lane[row] == ' '))
            .unwrap_or(lanes.len());
        if free == max_lanes {
            continue;
        }
        lanes.resize(lanes.len().max(free + 1), vec![' '; order.len()]);
        for row in span(stops) {
            lanes[free][row] = match (stops.first() == Some(&row), stops.last() == Some(&row)) {
                (true, true) => '↻',
                (true, _) => '╭',
                (_, true) => '╰',
                _ if stops.contains(&row) => '├',
                _ => '│',
            };
        }
        stops.iter().for_each(|&row| {
            heads[row] = if row == to || heads[row] == '▸' { '▸' } else { '─' }
        });
    }
    let draw = |row: usize| {
        let mut joined = false;
        let cell = |lane: &Vec<char>| {
            let cell = match lane[row] {
                ' ' if joined => '─',
                '╭' if joined => '┬',
                '╰' if joined => '┴',
                '├' if joined => '┼',
                other => other,
            };
            joined |= !matches!(cell, ' ' | '│');
            cell
        };
        lanes.iter().rev().map(cell).chain([heads[row]]).collect()
    };
    order
        .iter()
        .enumerate()
        .map(|(row, &(name, node))| Row { name, node, lanes: draw(row) })
        .collect()
}

/// Reverse postorder, which puts each node above those that it leads to, loops aside. The first edge
/// is followed last, so that its target comes next.
fn top_to_bottom(workflow: &Workflow) -> Vec<(&str, &Node)> {
    let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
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
