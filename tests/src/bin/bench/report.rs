//! Tables in Markdown, and the chart.

use std::fmt::Write;

use crate::run::{LAMBDA_LINK, Sample};

/// Samples by workload and tool, in the order in which they first came.
#[derive(Default)]
pub struct Table(Vec<(String, &'static str, Vec<Sample>)>);

impl Table {
    pub fn add(&mut self, workload: impl Into<String>, tool: &'static str, sample: Sample) {
        let workload = workload.into();
        eprintln!("{workload}, {tool}: {:.3} s", sample.wall);
        match self.0.iter_mut().find(|row| row.0 == workload && row.1 == tool) {
            Some(row) => row.2.push(sample),
            None => self.0.push((workload, tool, vec![sample])),
        }
    }

    /// Each workload with its tools' medians.
    fn groups(&self) -> Vec<(&str, Vec<(&'static str, Sample)>)> {
        let mut groups: Vec<(&str, Vec<_>)> = Vec::new();
        for (workload, tool, samples) in &self.0 {
            let row = (*tool, Sample::median(samples));
            match groups.iter_mut().find(|group| group.0 == workload) {
                Some(group) => group.1.push(row),
                None => groups.push((workload, vec![row])),
            }
        }
        groups
    }

    pub fn markdown(&self) -> String {
        let mut text = "| Workload | Tool | Wall s | Speed-up | CPU s | Peak PSS MiB | Requests | Read MB | Sent MB | On the link s | Store CPU s | Descriptors |\n\
                        |---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n"
            .to_owned();
        for (workload, rows) in self.groups() {
            let reference = rows.iter().find(|row| row.0 == crate::CDK).map(|row| row.1.wall);
            for (at, (tool, sample)) in rows.iter().enumerate() {
                let Sample { wall, cpu, store_cpu, pss_mib, descriptors, requests, throttled, read_mb, sent_mb } =
                    sample;
                let link = read_mb.max(*sent_mb) * 1e6 / f64::from(LAMBDA_LINK);
                let speed_up = reference.map(|reference| format!("{:.1}×", reference / wall)).unwrap_or_default();
                let throttled = if *throttled > 0.0 { format!(" ({throttled} throttled)") } else { String::new() };
                let workload = if at == 0 { workload } else { "" };
                let _ = writeln!(
                    text,
                    "| {workload} | {tool} | {wall:.3} | {speed_up} | {cpu:.2} | {pss_mib:.0} | {requests}{throttled} | \
                     {read_mb:.1} | {sent_mb:.1} | {link:.2} | {store_cpu:.2} | {descriptors} |"
                );
            }
        }
        text
    }

    /// Bars of wall time, on one linear scale.
    pub fn svg(&self) -> String {
        let groups = self.groups();
        let longest = groups.iter().flat_map(|group| &group.1).map(|row| row.1.wall).fold(0.0, f64::max);
        let (mut body, mut y) = (String::new(), 30);
        for (workload, rows) in groups {
            y += 24;
            let _ = writeln!(body, r#"<text x="12" y="{y}" font-weight="bold">{workload}</text>"#);
            for (tool, sample) in rows {
                y += 18;
                let width = (sample.wall / longest * 460.0).max(1.0);
                let colour = if tool.starts_with(crate::OURS) { "#1f6feb" } else { "#9aa4ae" };
                let _ = writeln!(
                    body,
                    r#"<text x="192" y="{y}" text-anchor="end">{tool}</text><rect x="200" y="{}" width="{width:.1}" height="13" fill="{colour}"/><text x="{:.1}" y="{y}">{:.2} s</text>"#,
                    y - 11,
                    206.0 + width,
                    sample.wall
                );
            }
        }
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"730\" height=\"{}\" font-family=\"sans-serif\" font-size=\"12\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <text x=\"12\" y=\"22\" font-size=\"14\">Wall time with the link and the CPU share of a Lambda function, against a local store</text>\n\
             {body}</svg>\n",
            y + 14
        )
    }
}
