//! A figure's files: for a page, and at a stated width for print.

use moonbayes_core::draft::{self, Saving};
use moonbayes_core::error::{Result, require};
use plotters::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::Figure;
use crate::draw::Renderer;
use crate::label::{FONT_SIZE, has_glyph};
use crate::pdf::PdfPage;

/// The last bytes of every complete PNG file.
const PNG_END: &[u8] = b"IEND\xAE\x42\x60\x82";
/// plotters rounds coordinates to integers, so two units per point keep curves smooth.
const FOR_SVG: Renderer = Renderer { scale: 2.0, has_one_font: false };
/// A figure for print has this number of its own points to an inch. plotters' size of a font is 1.24 times the usual one, so
/// its text is then 8 points high.
const POINTS_IN_AN_INCH: f64 = 72.0 * FONT_SIZE / 1.24 / 8.0;
const PIXELS_IN_AN_INCH: f64 = 600.0;
/// In inches. Panels that would be narrower go into another row.
const MIN_PANEL_WIDTH: f64 = 2.2;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Pdf,
    Svg,
    Png,
}

impl Figure {
    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, FOR_SVG.size(self.size())).into_drawing_area(), FOR_SVG)?;
        Ok(svg
            .replace(" opacity=\"1\"", "")
            .replace(" stroke=\"none\"", "")
            .replace("<rect ", "<rect shape-rendering=\"crispEdges\" "))
    }

    /// The figure as a PNG. The file records a hash of `svg`, and the `previous` file is reused if it has the same hash.
    pub fn png(&self, svg: &str, previous: Option<&[u8]>) -> Result<Vec<u8>> {
        let scale = if draft::makes(Saving::Thumbnails) { 0.5 } else { 2.0 };
        let stamp = format!("{:016x}", xxh3_64(format!("{scale}{svg}").as_bytes()));
        let is_same = |file: &&[u8]| {
            file.ends_with(PNG_END) && file.windows(stamp.len()).take(200).any(|part| part == stamp.as_bytes())
        };
        match previous.filter(is_same) {
            Some(same) => Ok(same.to_vec()),
            None => self.bitmap(scale, |info| {
                info.uncompressed_latin1_text.push(png::text_metadata::TEXtChunk::new("Source", stamp))
            }),
        }
    }

    /// The figure at this width in `inches`. Its text has the same size at any width.
    pub fn for_print(mut self, inches: f64, format: Format) -> Result<Vec<u8>> {
        let names =
            self.panels.iter().flat_map(|panel| panel.marks.iter().map(|mark| &mark.name).chain([&panel.title]));
        for text in names.map(|name| &name.text) {
            let is_drawn =
                |letter: char| format == Format::Svg || letter.is_control() || letter > '\u{fffd}' || has_glyph(letter);
            require!(
                text.chars().all(is_drawn),
                "the figures' font lacks a character of `{text}`; change the label, or write an SVG"
            );
        }
        let rows = self.panels.len().div_ceil(((inches / MIN_PANEL_WIDTH) as usize).max(1));
        self.columns = self.panels.len().div_ceil(rows);
        let width = (inches * POINTS_IN_AN_INCH).round();
        let height = (0.7 * width / self.columns as f64).clamp(230.0, 340.0).round();
        self.size = Some((width, rows as f64 * height));
        match format {
            Format::Pdf => {
                let renderer = Renderer { scale: 16.0, has_one_font: true };
                let mut page = PdfPage::new(renderer.size(self.size()), 72.0 * inches);
                self.draw(&(&mut page).into_drawing_area(), renderer)?;
                page.finish().map_err(|error| self.failed(error))
            }
            Format::Svg => {
                let (across, down) = FOR_SVG.size(self.size());
                let size =
                    format!("width=\"{inches}in\" height=\"{:.3}in\"", inches * f64::from(down) / f64::from(across));
                Ok(self.svg()?.replacen(&format!("width=\"{across}\" height=\"{down}\""), &size, 1).into_bytes())
            }
            Format::Png => {
                let in_a_metre = (PIXELS_IN_AN_INCH / 0.0254).round() as u32;
                let density = png::PixelDimensions { xppu: in_a_metre, yppu: in_a_metre, unit: png::Unit::Meter };
                self.bitmap(PIXELS_IN_AN_INCH * inches / width, |info| info.pixel_dims = Some(density))
            }
        }
    }

    /// A PNG with `scale` pixels to a point. It is drawn at twice its size and downsampled, since plotters does not antialias
    /// wide lines.
    fn bitmap(&self, scale: f64, describe: impl FnOnce(&mut png::Info)) -> Result<Vec<u8>> {
        let renderer = Renderer { scale: 2.0 * scale, has_one_font: true };
        let [width, height] = <[u32; 2]>::from(renderer.size(self.size())).map(|pixels| pixels.next_multiple_of(2));
        let mut large = vec![0; width as usize * height as usize * 3];
        self.draw(&BitMapBackend::with_buffer(&mut large, (width, height)).into_drawing_area(), renderer)?;
        let mut small = Vec::with_capacity(large.len() / 4);
        for rows in large.chunks_exact(6 * width as usize) {
            let (upper, lower) = rows.split_at(rows.len() / 2);
            for (a, b) in upper.as_chunks::<6>().0.iter().zip(lower.as_chunks::<6>().0) {
                small.extend([0, 1, 2].map(|i| {
                    ((u16::from(a[i]) + u16::from(a[i + 3]) + u16::from(b[i]) + u16::from(b[i + 3])) / 4) as u8
                }));
            }
        }
        let mut info = png::Info::with_size(width / 2, height / 2);
        info.color_type = png::ColorType::Rgb;
        describe(&mut info);
        let mut file = Vec::new();
        let mut encoder = png::Encoder::with_info(&mut file, info).map_err(|error| self.failed(error))?;
        encoder.set_deflate_compression(png::DeflateCompression::Level(6));
        encoder.set_filter(png::Filter::NoFilter);
        encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&small))
            .map_err(|error| self.failed(error))?;
        Ok(file)
    }
}
