//! Finds the list `ignore` in the text of a rules file, where that is written as a YAML block.

/// Byte offsets into the text.
pub struct BlockList<'a> {
    /// What stands before each item's dash.
    pub indent: &'a str,
    pub item_starts: Vec<usize>,
    /// Just after the last line of the last item.
    pub end: usize,
}

pub fn is_ignore_key(line: &str) -> bool {
    line.split_once(':')
        .is_some_and(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == "ignore")
}

impl<'a> BlockList<'a> {
    /// It goes by the look of the lines alone, so the caller must parse what it makes of them.
    pub fn find(text: &'a str) -> Option<Self> {
        let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some((line, *end))
        });
        let (_, end) = lines.find(|(line, _)| is_ignore_key(line))?;
        let mut list = Self {
            indent: "  ",
            item_starts: Vec::new(),
            end,
        };
        for (line, end) in lines {
            let content = line.trim_start();
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            if !line.starts_with([' ', '-']) || line.starts_with("---") {
                break;
            }
            let indent = &line[..line.len() - content.len()];
            if content.starts_with('-') && (list.item_starts.is_empty() || indent == list.indent) {
                list.indent = indent;
                list.item_starts.push(end - line.len());
            }
            list.end = end;
        }
        Some(list)
    }
}
