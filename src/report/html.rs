//! A page as one HTML file that loads nothing.

use super::draw::{NARROW, WIDE};
use super::page::{Block, Cell, Page, Table};
use super::{code_lines, wrapped};
use crate::base::text::{counted, printable};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">"#;

impl Page {
    pub fn html(&self) -> String {
        let (question, style) = (prose(&self.question), include_str!("page.css"));
        let mut html = format!("{HEAD}\n<title>{question}</title>\n<style>\n{style}</style>\n<main>\n");
        html += &format!("<h1>{question}</h1>\n<p class=\"answer\">{}</p>\n", prose(&self.answer));
        let caveats: Vec<_> = self.caveats().into_iter().filter(|caveats| !caveats.1.is_empty()).collect();
        let links = caveats.iter().map(|(title, messages)| {
            let noun = title.trim_end_matches('s').to_lowercase();
            format!(" <a href=\"#{title}\">See {}.</a>", counted(messages.len(), &noun))
        });
        html += &format!("<p class=\"basis\">{}{}</p>\n", prose(&self.basis), links.collect::<String>());
        for section in self.sections.iter().filter(|section| section.full && !section.blocks.is_empty()) {
            if !section.title.is_empty() {
                html += &format!("<h2>{}</h2>\n", prose(&section.title));
            }
            html.extend(section.blocks.iter().map(Block::html));
        }
        for (title, messages) in caveats {
            let items: String = messages.iter().map(|message| format!("<li>{}</li>\n", prose(message))).collect();
            html += &format!("<h2 id=\"{title}\">{title}</h2>\n<ul>\n{items}</ul>\n");
        }
        if !self.command.is_empty() {
            html += &format!("<h2>Repeat it</h2>\n{}", Block::Code(self.command.clone()).html());
        }
        html + &format!("</main>\n<script>\n{}</script>\n</html>\n", include_str!("page.js"))
    }
}

impl Block {
    fn html(&self) -> String {
        let diff_line = |line: String| match line.as_bytes().first() {
            Some(b'+') => format!("<span class=\"good\">{}</span>\n", escaped(&line)),
            Some(b'-') => format!("<span class=\"bad\">{}</span>\n", escaped(&line)),
            _ => escaped(&line) + "\n",
        };
        match self {
            Self::Text(text) => format!("<p>{}</p>\n", prose(text)),
            Self::Table(table) => table.html(),
            // A chart is laid out twice, since shrinking it to a phone's width would shrink its text too.
            Self::Chart(chart) => format!(
                "<figure role=\"img\" aria-label=\"{}\">\n{}{}</figure>\n",
                prose(&chart.title),
                chart.svg_of_width(WIDE),
                chart.svg_of_width(NARROW)
            ),
            Self::Code(text) => {
                format!("<pre>{}</pre>\n", code_lines(text).map(|line| escaped(&line) + "\n").collect::<String>())
            }
            Self::Diff(text) => format!("<pre>{}</pre>\n", code_lines(text).map(diff_line).collect::<String>()),
        }
    }
}

impl Table {
    fn html(&self) -> String {
        let wide = if self.columns.len() > 7 { " class=\"wide\"" } else { "" };
        let mut html = format!("<div class=\"table\" tabindex=\"0\"><table{wide}>\n<thead><tr>");
        let class = |column| if self.is_numeric(column) { " class=\"n\"" } else { "" };
        let classes: Vec<&str> = (0..self.columns.len()).map(class).collect();
        for (name, class) in self.columns.iter().zip(&classes) {
            html += &format!("<th scope=\"col\"{class}><button>{}</button></th>", prose(name));
        }
        html += "</tr></thead>\n<tbody>\n";
        for row in &self.rows {
            let cells = row.iter().zip(&classes).map(|(cell, class)| cell.html(class));
            html += &format!("<tr>{}</tr>\n", cells.collect::<String>());
        }
        html + "</tbody></table></div>\n"
    }
}

impl Cell {
    fn html(&self, class: &str) -> String {
        let order = self.order.map_or(String::new(), |order| format!(" data-order=\"{order:.6e}\""));
        // A long name breaks best between its key and its value.
        let mut text = escaped(&self.text).replace('=', "=<wbr>");
        if let Some(good) = self.good {
            text = format!("<b class=\"{}\">{text}</b>", if good { "good" } else { "bad" });
        }
        if !self.margin.is_empty() {
            text += &format!(" <small>{}</small>", escaped(&self.margin));
        }
        format!("<td{class}{order}>{text}</td>")
    }
}

fn prose(text: &str) -> String {
    escaped(&wrapped(text, usize::MAX).concat())
}

fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
