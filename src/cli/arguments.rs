//! Splits a command line into flags with their values and other words, as Helm would. Our own
//! commands and the stand-in both sort the result before clap sees any of it.

/// A flag with its value, or a word that is no flag.
#[derive(Clone, Debug)]
pub struct Argument {
    /// With its dashes. `None` for a word that is no flag.
    pub name: Option<String>,
    pub value: Option<String>,
    /// As it was typed: two words if the value stands apart.
    pub words: Vec<String>,
}

impl Argument {
    pub fn is_one_of(&self, names: &[&str]) -> bool {
        self.name
            .as_deref()
            .is_some_and(|name| names.contains(&name))
    }

    pub fn positional(&self) -> Option<&str> {
        self.name.is_none().then(|| self.words[0].as_str())
    }
}

/// `takes_value` says whether a flag of that name takes the next word. No word after `--` is a flag.
pub fn tokenise(words: &[String], takes_value: impl Fn(&str) -> bool) -> Vec<Argument> {
    let (mut words, mut arguments) = (words.iter().cloned(), Vec::new());
    let mut flags_have_ended = false;
    while let Some(word) = words.next() {
        flags_have_ended |= word == "--";
        let mut argument = Argument {
            name: None,
            value: None,
            words: vec![word.clone()],
        };
        if !flags_have_ended && word.starts_with('-') && word != "-" {
            let (name, joined_value) = name_and_value(&word);
            argument.value = joined_value.map(str::to_owned);
            if joined_value.is_none() && takes_value(&name) {
                argument.value = words.next();
                argument.words.extend(argument.value.clone());
            }
            argument.name = Some(name);
        }
        arguments.push(argument);
    }
    arguments
}

/// The words that the `arguments` were made from.
pub fn words(arguments: impl IntoIterator<Item = Argument>) -> impl Iterator<Item = String> {
    arguments.into_iter().flat_map(|argument| argument.words)
}

/// Removes the word that is no flag and has `skipped` such words before it.
pub fn take_positional(arguments: &mut Vec<Argument>, skipped: usize) -> Option<String> {
    let mut positions = (0..arguments.len()).filter(|at| arguments[*at].name.is_none());
    let position = positions.nth(skipped)?;
    arguments.remove(position).words.pop()
}

/// A flag's name, and any value that is joined to it.
fn name_and_value(word: &str) -> (String, Option<&str>) {
    if word.starts_with("--") {
        return match word.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(value)),
            None => (word.to_owned(), None),
        };
    }
    // Helm's `-i` may lead a cluster of short flags, such as `-if`.
    let letters = match word.strip_prefix("-i") {
        Some(rest) if !rest.is_empty() && !rest.starts_with('=') => rest,
        _ => &word[1..],
    };
    let (letter, rest) = letters.split_at(letters.ceil_char_boundary(1));
    let value = (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest));
    (format!("-{letter}"), value)
}
