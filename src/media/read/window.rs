//! What `--start` and `--duration` keep of an input.

/// The part of the input that is wanted, in the source's time base.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: Option<i64>,
    pub end: Option<i64>,
    /// The nominal length of a frame.
    pub frame: i64,
}

impl Window {
    /// The time and duration of a frame within the window, or `None` if it is not part of it.
    pub fn cut(&self, time: i64, duration: i64) -> Option<(i64, i64)> {
        let mut until = time + duration;
        let time = match self.start {
            // A picture that is held across the start would otherwise leave a gap.
            Some(start) if time < start => (until - start > self.frame * 3 / 2).then_some(start)?,
            _ => time,
        };
        if let Some(end) = self.end {
            until = until.min(end.max(time + self.frame * 3 / 2));
        }
        (!self.is_past(time)).then_some((time, until - time))
    }

    pub fn is_past(&self, time: i64) -> bool {
        self.end.is_some_and(|end| time >= end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_keeps_frames_that_begin_in_it_and_pictures_held_across_its_start() {
        let window = Window { start: Some(100), end: Some(1000), frame: 40 };
        assert_eq!(window.cut(80, 40), None);
        assert_eq!(window.cut(120, 40), Some((120, 40)));
        assert_eq!(window.cut(0, 500), Some((100, 400)));
        assert_eq!(window.cut(980, 40), Some((980, 40)));
        assert_eq!(window.cut(500, 9000), Some((500, 500)));
        assert_eq!(window.cut(1000, 40), None);
    }
}
