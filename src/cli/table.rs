//! Aligned columns under a header.

use midrun_projections::Tone;
use unicode_width::UnicodeWidthStr;

use crate::out::columns;
use crate::text::{fit, one_line, paint};

const GAP: usize = 2;
const WIDEST_CELL: usize = 48;
/// Optional columns give way until the last has this much room.
const ROOM_FOR_LAST: usize = 32;

struct Column {
    index: usize,
    width: usize,
}

/// On a narrow terminal the last column is cut. Those whose title ends in `?` are optional, and are
/// left out, rightmost first, to make room for it.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = (Tone, [String; N])>,
) -> String {
    let mut lines = vec![(Tone::Quiet, header.map(|title| title.replace('?', "")))];
    lines.extend(rows.into_iter().map(|(tone, cells)| (tone, cells.map(|cell| one_line(&cell)))));
    let width_of = |index: usize| {
        let widest = lines.iter().map(|(_, cells)| cells[index].width()).max();
        widest.unwrap_or(0).min(WIDEST_CELL)
    };
    let last = N - 1;
    let screen_width = columns().unwrap_or(usize::MAX);
    let room = screen_width.saturating_sub(width_of(last).min(ROOM_FOR_LAST));
    let mut shown: Vec<Column> =
        (0..last).map(|index| Column { index, width: width_of(index) }).collect();
    while shown.iter().map(|column| column.width + GAP).sum::<usize>() > room {
        let Some(optional) = shown.iter().rposition(|column| header[column.index].ends_with('?'))
        else {
            break;
        };
        shown.remove(optional);
    }

    let mut table = String::new();
    for (tone, cells) in &lines {
        let mut line = String::new();
        for Column { index, width } in &shown {
            let cell = fit(&cells[*index], *width);
            line += &cell;
            line += &" ".repeat(width + GAP - cell.width());
        }
        line += &cells[last];
        table += &paint(*tone, &fit(line.trim_end(), screen_width));
        table.push('\n');
    }
    table
}
