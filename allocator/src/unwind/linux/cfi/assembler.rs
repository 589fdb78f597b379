//! Unwind tables for one function, written out byte by byte. The fuzzer's seeds use them too.

/// The function's offset from the start of the tables.
pub(crate) const FUNCTION: u32 = 0x1000;
pub(crate) const FUNCTION_LEN: u32 = 0x100;
/// The return address's column on x86-64. Any that is not the frame pointer's will do.
pub(crate) const RETURN_COLUMN: u8 = 16;

/// `.eh_frame_hdr`, and then `.eh_frame` with one CIE and one FDE. The CIE's augmentation is `zR`
/// and then `flags`, and its data is counted in words downwards.
pub(crate) fn assemble(flags: &str, initial: &[u8], instructions: &[u8]) -> Vec<u8> {
    const HEADER_LEN: u32 = 20;
    // `DW_EH_PE_*`: four bytes that are unsigned, from the place itself, and from the header.
    const PLAIN: u8 = 0x03;
    const FROM_HERE: u8 = 0x1b;
    const FROM_HEADER: u8 = 0x3b;
    let word = u32::to_ne_bytes;
    let entry = |parts: &[&[u8]]| {
        let body = parts.concat();
        [&word(body.len() as u32)[..], &body].concat()
    };
    let cie = entry(&[
        &word(0),
        &[1],
        format!("zR{flags}\0").as_bytes(),
        // The code's factor, the data's, the column, and one byte of augmentation data.
        &[1, -8i8 as u8 & 0x7f, RETURN_COLUMN, 1, FROM_HERE],
        initial,
    ]);
    let fde_start = HEADER_LEN + cie.len() as u32;
    let fde = entry(&[
        &word(cie.len() as u32 + 4),
        &word(FUNCTION - (fde_start + 8)),
        &word(FUNCTION_LEN),
        &[0],
        instructions,
    ]);
    let header = [
        [1, FROM_HERE, PLAIN, FROM_HEADER],
        word(HEADER_LEN - 4),
        word(1),
        word(FUNCTION),
        word(fde_start),
    ];
    [header.as_flattened(), &cie, &fde, &word(0)].concat()
}
