//! A page for the terminal: its brief sections, then the answer.

use super::page::{Block, Cell, Page, Table};
use super::{code_lines, wrapped};
use crate::base::text::printable;
use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

const WIDTH: usize = 100;
const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();

fn paint(text: &str, style: Style, colour: bool) -> String {
    if colour && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.into() }
}

fn paragraph(text: &str, style: Style, colour: bool) -> String {
    wrapped(text, WIDTH).iter().map(|line| paint(line, style, colour) + "\n").collect()
}

impl Page {
    /// Warnings are left out: they go to standard error.
    pub fn terminal(&self, colour: bool) -> String {
        let mut parts = vec![paragraph(&self.question, BOLD, colour) + &paragraph(&self.basis, DIM, colour)];
        for section in self.sections.iter().filter(|section| section.brief) {
            let blocks = section.blocks.iter().map(|block| block.terminal(colour));
            let blocks: Vec<String> = blocks.filter(|text| !text.is_empty()).collect();
            if !blocks.is_empty() {
                parts.push(paragraph(&section.title, BOLD, colour) + &blocks.join("\n"));
            }
        }
        parts.push(paragraph(&self.answer, BOLD, colour));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }
}

impl Block {
    fn terminal(&self, colour: bool) -> String {
        let diff_style = |line: &str| match line.as_bytes().first() {
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            _ => PLAIN,
        };
        match self {
            Self::Text(text) => paragraph(text, PLAIN, colour),
            Self::Table(table) => table.terminal(colour),
            Self::Chart(_) => String::new(),
            Self::Code(text) => code_lines(text).map(|line| line + "\n").collect(),
            Self::Diff(text) => code_lines(text).map(|line| paint(&line, diff_style(&line), colour) + "\n").collect(),
        }
    }
}

impl Table {
    /// Aligned columns. A heading that is wider than its column takes several lines.
    pub fn terminal(&self, colour: bool) -> String {
        let columns: Vec<Column> = (0..self.columns.len()).map(|index| Column::of(self, index)).collect();
        let depth = columns.iter().map(|column| column.heading.len()).max().unwrap_or(0);
        let line = |cell: &dyn Fn(&Column) -> String| {
            columns.iter().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
        };
        let headings = (0..depth).map(|level| line(&|column| column.heading_line(depth - level)));
        let rule = line(&|column| paint(&"-".repeat(column.width), DIM, colour));
        let rows = (0..self.rows.len()).map(|row| line(&|column| column.cell_line(row, colour)));
        headings.chain([rule]).chain(rows).collect()
    }
}

struct Column {
    heading: Vec<String>,
    cells: Vec<Cell>,
    numeric: bool,
    /// The room for the margins, with the space before them.
    margins: usize,
    width: usize,
}

impl Column {
    fn of(table: &Table, index: usize) -> Self {
        let safe = |cell: &Cell| Cell { text: printable(&cell.text), margin: printable(&cell.margin), ..*cell };
        let cells: Vec<Cell> = table.rows.iter().map(|row| row.get(index).map(safe).unwrap_or_default()).collect();
        let texts = cells.iter().map(|cell| cell.text.width()).max().unwrap_or(0);
        let margins = cells.iter().map(|cell| cell.margin.width()).max().unwrap_or(0);
        let margins = margins + usize::from(margins > 0);
        let heading = wrapped(&table.columns[index], (texts + margins).max(14));
        let width = heading.iter().map(|line| line.width()).fold(texts + margins, usize::max);
        Self { heading, cells, numeric: table.is_numeric(index), margins, width }
    }

    fn aligned(&self, text: String, used: usize) -> String {
        let gap = " ".repeat(self.width - used);
        if self.numeric { gap + &text } else { text + &gap }
    }

    fn heading_line(&self, above_rule: usize) -> String {
        let text = self.heading.len().checked_sub(above_rule).map_or("", |line| &self.heading[line]);
        self.aligned(text.into(), text.width())
    }

    fn cell_line(&self, row: usize, colour: bool) -> String {
        let cell = &self.cells[row];
        let style = cell.good.map_or(PLAIN, |good| if good { GREEN } else { RED });
        let margin = if cell.margin.is_empty() { String::new() } else { format!(" {}", cell.margin) };
        let gap = " ".repeat(self.margins - margin.width());
        let text = paint(&cell.text, style, colour) + &paint(&margin, DIM, colour) + &gap;
        self.aligned(text, cell.text.width() + self.margins)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{Estimate, Unit};

    #[test]
    fn columns_line_up_whatever_the_names_hold() {
        let figure = |mean, half_width| Cell::estimate(Estimate::symmetric(mean, half_width, 4), Unit::Seconds);
        let rows = [vec![Cell::text("学習"), figure(90.0, 2.0)], vec![Cell::text("a\x1b"), figure(5.0, 0.25)]];
        let lines = ["variant        wait", "-------  ----------", "学習     90 s ±2", "a\\u{1b}   5 s ±0.25"];
        assert_eq!(Table::new(["variant", "wait"], rows).terminal(false).lines().collect::<Vec<_>>(), lines);
    }
}
