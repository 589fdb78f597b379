//! Shares the lines of one screen among the sections.
//!
//! Every section starts out empty. Its claims are then tried in order of priority, and each is
//! granted if the screen still fits.

use super::page::{Ink, Page};
use super::section::{Size, TextSection};
use crate::base::heaviest_first;

const LINES: usize = 60;

/// The sections between `head` and `foot`, which are never cut.
pub(super) fn fill(mut head: Page, sections: &[Box<dyn TextSection + '_>], foot: Page) -> Page {
    let mut claims = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        claims.extend(section.claims().into_iter().map(|claim| (index, claim)));
    }
    let mut screen = Screen {
        sections,
        sizes: vec![None; sections.len()],
        pages: vec![head.blank(); sections.len()],
    };
    (claims.iter()).for_each(|&(index, _)| screen.sizes[index] = Some(Size::default()));
    heaviest_first(&mut claims, |&(_, (priority, _))| !(priority as u64));

    let room = LINES.saturating_sub(head.height() + foot.height());
    for (index, (_, size)) in claims {
        let larger = screen.with(index, size);
        if larger.body(&head).height() <= room {
            screen = larger;
        }
    }
    head.append(screen.body(&head));
    head.append(foot);
    head
}

#[derive(Clone)]
struct Screen<'a> {
    sections: &'a [Box<dyn TextSection + 'a>],
    /// `None` for a section that has nothing to say.
    sizes: Vec<Option<Size>>,
    pages: Vec<Page>,
}

impl Screen<'_> {
    /// The same screen, with one section at least this large.
    fn with(&self, grown: usize, size: Size) -> Self {
        let (mut screen, mut said) = (self.clone(), Vec::new());
        screen.sizes[grown] = self.sizes[grown].map(|old| old.and(size));
        for (index, section) in self.sections.iter().enumerate() {
            let size = screen.sizes[index].unwrap_or_default();
            if size.rows > 0 && (index == grown || section.has_rows_of_code()) {
                screen.pages[index] = self.pages[index].blank();
                section.write(&mut screen.pages[index], size, &mut said);
            }
        }
        screen
    }

    fn body(&self, like: &Page) -> Page {
        let mut body = like.blank();
        self.pages.iter().for_each(|page| body.append(page.clone()));
        let sized = self.sections.iter().zip(&self.sizes);
        let left_out = Vec::from_iter(sized.filter_map(|(it, size)| it.left_out((*size)?)));
        if !left_out.is_empty() {
            body.gap();
            let mut phrases = vec!["Left out for space:".to_owned()];
            phrases.extend(left_out.iter().map(|what| format!("{what},")));
            phrases.last_mut().map(String::pop);
            body.wrap(Ink::Faint, 0, &phrases);
        }
        body
    }
}
