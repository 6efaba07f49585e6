//! A page as one HTML file that loads nothing. The template escapes everything but the charts, which are our own SVG.

use super::page::{Block, Caveats, Page, Table};
use super::{code_lines, prose};
use crate::base::text::printable;
use askama::Template;

#[derive(Template)]
#[template(path = "page.html")]
struct PageTemplate<'a> {
    page: &'a Page,
    caveats: Vec<Caveats<'a>>,
}

impl Page {
    pub fn html(&self) -> String {
        PageTemplate { page: self, caveats: self.caveats() }.to_string()
    }
}

fn numeric_columns(table: &Table) -> Vec<bool> {
    (0..table.columns.len()).map(|column| table.is_numeric(column)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doc::Warning;
    use crate::report::{Cell, Section};

    #[test]
    fn text_stays_text_wherever_it_stands() {
        let text = || String::from("+<x a=\"b\">\x1b");
        let table = Table::new([text()], [vec![Cell { margin: text(), ..Cell::verdict(text(), true) }]]);
        let blocks = [Block::Text(text()), Block::Table(table), Block::Code(text()), Block::Diff(text())];
        let page = Page {
            question: text(),
            answer: text(),
            basis: text(),
            sections: vec![Section::new(text(), blocks)],
            warnings: vec![Warning::new("assumed", text())],
            command: text(),
        };
        let html = page.html();
        assert!(!html.contains("<x") && !html.contains("\"b\"") && !html.contains('\x1b'), "{html}");
        assert_eq!(html.matches("x a=").count(), 13, "{html}");
        assert!(html.contains("<a href=\"#Assumptions\">See 1 assumption.</a>"), "{html}");
    }
}
