//! The parts of pprof's `profile.proto` that are written, with their field numbers.
//!
//! A string is an index into `strings`. Lists of numbers are not packed: a reader of protocol
//! buffers must take both forms, and Go's runtime writes both.

use anybuf::Anybuf;

/// All but the samples, which are written one by one.
pub(super) struct Profile {
    pub(super) sample_types: Vec<ValueType>,
    pub(super) mappings: Vec<Mapping>,
    pub(super) locations: Vec<Location>,
    pub(super) functions: Vec<Function>,
    pub(super) strings: Vec<String>,
    pub(super) time_nanos: i64,
    pub(super) duration_nanos: i64,
    pub(super) period_type: ValueType,
    pub(super) period: i64,
    pub(super) comments: Vec<i64>,
    pub(super) default_sample_type: i64,
}

impl Profile {
    pub(super) fn encode(&self) -> Anybuf {
        Anybuf::new()
            .append_each(1, &self.sample_types, ValueType::encode)
            .append_each(3, &self.mappings, Mapping::encode)
            .append_each(4, &self.locations, Location::encode)
            .append_each(5, &self.functions, Function::encode)
            .append_repeated_string(6, &self.strings)
            .append_int64(9, self.time_nanos)
            .append_int64(10, self.duration_nanos)
            .append_message(11, &self.period_type.encode())
            .append_int64(12, self.period)
            .append_repeated_int64(13, &self.comments)
            .append_int64(14, self.default_sample_type)
    }
}

pub(super) struct ValueType {
    pub(super) name: i64,
    pub(super) unit: i64,
}

impl ValueType {
    fn encode(&self) -> Anybuf {
        Anybuf::new()
            .append_int64(1, self.name)
            .append_int64(2, self.unit)
    }
}

pub(super) struct Sample<'a> {
    /// Innermost first.
    pub(super) location_ids: Vec<u64>,
    pub(super) values: &'a [i64],
    pub(super) labels: Vec<Label>,
}

impl Sample<'_> {
    /// A `Profile` of this sample alone.
    pub(super) fn encode_as_profile(&self) -> Anybuf {
        let sample = Anybuf::new()
            .append_repeated_uint64(1, &self.location_ids)
            .append_repeated_int64(2, self.values)
            .append_each(3, &self.labels, Label::encode);
        Anybuf::new().append_message(2, &sample)
    }
}

pub(super) struct Label {
    pub(super) key: i64,
    pub(super) text: i64,
}

impl Label {
    fn encode(&self) -> Anybuf {
        Anybuf::new()
            .append_int64(1, self.key)
            .append_int64(2, self.text)
    }
}

pub(super) struct Mapping {
    pub(super) id: u64,
    pub(super) start: u64,
    pub(super) limit: u64,
    pub(super) file: i64,
    pub(super) build_id: i64,
    pub(super) has_functions: bool,
    pub(super) has_files: bool,
    pub(super) has_lines: bool,
    pub(super) has_inlined_frames: bool,
}

impl Mapping {
    fn encode(&self) -> Anybuf {
        Anybuf::new()
            .append_uint64(1, self.id)
            .append_uint64(2, self.start)
            .append_uint64(3, self.limit)
            .append_int64(5, self.file)
            .append_int64(6, self.build_id)
            .append_bool(7, self.has_functions)
            .append_bool(8, self.has_files)
            .append_bool(9, self.has_lines)
            .append_bool(10, self.has_inlined_frames)
    }
}

pub(super) struct Location {
    pub(super) id: u64,
    pub(super) mapping_id: u64,
    pub(super) address: u64,
    /// Inlined callees first.
    pub(super) lines: Vec<Line>,
}

impl Location {
    fn encode(&self) -> Anybuf {
        Anybuf::new()
            .append_uint64(1, self.id)
            .append_uint64(2, self.mapping_id)
            .append_uint64(3, self.address)
            .append_each(4, &self.lines, Line::encode)
    }
}

pub(super) struct Line {
    pub(super) function_id: u64,
    pub(super) line: i64,
}

impl Line {
    fn encode(&self) -> Anybuf {
        Anybuf::new()
            .append_uint64(1, self.function_id)
            .append_int64(2, self.line)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Function {
    pub(super) id: u64,
    pub(super) name: i64,
    pub(super) system_name: i64,
    pub(super) file: i64,
}

impl Function {
    fn encode(&self) -> Anybuf {
        Anybuf::new()
            .append_uint64(1, self.id)
            .append_int64(2, self.name)
            .append_int64(3, self.system_name)
            .append_int64(4, self.file)
    }
}

trait AppendEach {
    /// A repeated field, with only one of its messages in memory at a time.
    fn append_each<T>(self, field: u32, messages: &[T], encode: fn(&T) -> Anybuf) -> Self;
}

impl AppendEach for Anybuf {
    fn append_each<T>(self, field: u32, messages: &[T], encode: fn(&T) -> Anybuf) -> Self {
        (messages.iter()).fold(self, |buffer, message| {
            buffer.append_repeated_message(field, &[encode(message)])
        })
    }
}
