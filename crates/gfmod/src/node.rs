//! The nested lists that a module file is made of.

/// Deeper than any real file, and shallow enough to recurse over.
const NESTING: usize = 400;

#[derive(Debug)]
pub enum Node<'a> {
    List(Vec<Node<'a>>),
    /// A keyword or a number.
    Word(&'a str),
    /// What is between quotes, with its escapes.
    Text(&'a str),
}

/// What a missing field reads as, so that a damaged file gives gaps and not panics.
static NOTHING: Node<'static> = Node::List(Vec::new());

impl<'a> Node<'a> {
    pub fn items(&self) -> &[Node<'a>] {
        match self {
            Node::List(items) => items,
            _ => &[],
        }
    }

    pub fn at(&self, index: usize) -> &Node<'a> {
        self.items().get(index).unwrap_or(&NOTHING)
    }

    /// The word or the text; empty for a list.
    pub fn str(&self) -> &'a str {
        match self {
            Node::Word(text) | Node::Text(text) => text,
            Node::List(_) => "",
        }
    }

    pub fn number(&self) -> Option<u32> {
        self.str().parse().ok()
    }

    /// Whether this list holds the keyword.
    pub fn has(&self, keyword: &str) -> bool {
        self.items().iter().any(|item| item.str() == keyword)
    }

    pub fn is_empty(&self) -> bool {
        self.items().is_empty()
    }
}

/// The whole text as one list.
pub fn parse(text: &str) -> Option<Node<'_>> {
    let bytes = text.as_bytes();
    let (mut open, mut items, mut index) = (Vec::new(), Vec::new(), 0);
    while let Some(&byte) = bytes.get(index) {
        let start = index;
        index += 1;
        match byte {
            b' ' | b'\n' | b'\r' => {}
            b'(' if open.len() < NESTING => open.push(std::mem::take(&mut items)),
            b'(' => return None,
            b')' => {
                let list = Node::List(std::mem::replace(&mut items, open.pop()?));
                items.push(list);
            }
            b'\'' => {
                while *bytes.get(index)? != b'\'' || bytes.get(index + 1) == Some(&b'\'') {
                    index += if bytes[index] == b'\'' { 2 } else { 1 };
                }
                items.push(Node::Text(&text[start + 1..index]));
                index += 1;
            }
            _ => {
                while bytes.get(index).is_some_and(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'(' | b')' | b'\'')) {
                    index += 1;
                }
                items.push(Node::Word(&text[start..index]));
            }
        }
    }
    open.is_empty().then_some(Node::List(items))
}
