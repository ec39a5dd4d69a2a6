//! A backend for plotters that draws one page of a PDF, with the glyphs that it uses embedded.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Name, Pdf, Rect, Ref, Str};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind};
use subsetter::GlyphRemapper;

use crate::label::FACE;

const FONT: Name = Name(b"font");
/// The name of a subset begins with any six capitals.
const FONT_NAME: Name = Name(b"MOONBY+DejaVuSans");
const ENCODING: SystemInfo = SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
/// Where a cubic Bézier curve has its control points, to be a quarter of a unit circle.
const CONTROL: f32 = 0.552_284_8;

type Drawn = Result<(), DrawingErrorKind<Infallible>>;

pub struct PdfPage {
    pixels: (u32, u32),
    points_in_a_pixel: f32,
    content: Content,
    /// In percent.
    opacities: BTreeSet<u8>,
    glyphs: GlyphRemapper,
    /// The character of each glyph of the subset, with its width in ems.
    letters: BTreeMap<u16, (char, f32)>,
}

fn in_ems(units: impl Into<f32>) -> f32 {
    units.into() / f32::from(FACE.units_per_em())
}

fn opacity_name(percent: u8) -> String {
    format!("opacity{percent}")
}

impl PdfPage {
    /// A page that is drawn in these `pixels`, and is this number of `points` wide.
    pub fn new(pixels: (u32, u32), points: f64) -> Self {
        let scale = points as f32 / pixels.0 as f32;
        let mut content = Content::new();
        content
            .transform([scale, 0.0, 0.0, -scale, 0.0, scale * pixels.1 as f32])
            .set_line_join(LineJoinStyle::RoundJoin);
        let (opacities, glyphs, letters) = (BTreeSet::new(), GlyphRemapper::new(), BTreeMap::new());
        Self { pixels, points_in_a_pixel: scale, content, opacities, glyphs, letters }
    }

    fn set_colour(&mut self, BackendColor { alpha, rgb }: BackendColor) {
        let percent = (100.0 * alpha).round() as u8;
        self.opacities.insert(percent);
        let [red, green, blue] = <[u8; 3]>::from(rgb).map(|part| f32::from(part) / 255.0);
        self.content.set_parameters(Name(opacity_name(percent).as_bytes()));
        self.content.set_fill_rgb(red, green, blue).set_stroke_rgb(red, green, blue);
    }

    /// Fills or strokes the path that `trace` makes.
    fn paint(&mut self, style: &impl BackendStyle, fill: bool, trace: impl FnOnce(&mut Content)) -> Drawn {
        self.set_colour(style.color());
        self.content.set_line_width(style.stroke_width() as f32);
        trace(&mut self.content);
        if fill {
            self.content.fill_nonzero()
        } else {
            self.content.stroke()
        };
        Ok(())
    }

    fn paint_through(
        &mut self,
        points: impl IntoIterator<Item = BackendCoord>,
        style: &impl BackendStyle,
        fill: bool,
    ) -> Drawn {
        let points = Vec::from_iter(points.into_iter().map(|(x, y)| (x as f32, y as f32)));
        let [first, rest @ ..] = &points[..] else { return Ok(()) };
        self.paint(style, fill, |content| {
            content.move_to(first.0, first.1);
            rest.iter().for_each(|&(x, y)| _ = content.line_to(x, y));
        })
    }

    pub fn finish(self) -> Result<Vec<u8>, subsetter::Error> {
        let [catalog, pages, page, content, font] = [1, 2, 3, 4, 5].map(Ref::new);
        let mut pdf = Pdf::new();
        self.embed_font(&mut pdf, font)?;
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([page]).count(1);
        let [width, height] = <[u32; 2]>::from(self.pixels).map(|pixels| pixels as f32 * self.points_in_a_pixel);
        let mut page = pdf.page(page);
        page.parent(pages).contents(content).media_box(Rect::new(0.0, 0.0, width, height));
        let mut resources = page.resources();
        resources.fonts().pair(FONT, font);
        let mut states = resources.ext_g_states();
        for &percent in &self.opacities {
            let alpha = f32::from(percent) / 100.0;
            let state = states.insert(Name(opacity_name(percent).as_bytes()));
            state.start::<pdf_writer::writers::ExtGraphicsState>().stroking_alpha(alpha).non_stroking_alpha(alpha);
        }
        drop(states);
        drop(resources);
        drop(page);
        pdf.stream(content, &self.content.finish());
        Ok(pdf.finish())
    }

    /// The font's other objects take the numbers after its own.
    fn embed_font(&self, pdf: &mut Pdf, font: Ref) -> Result<(), subsetter::Error> {
        let [glyphs, descriptor, file, unicode] = [1, 2, 3, 4].map(|later| Ref::new(font.get() + later));
        let thousandths = |units: i16| 1000.0 * in_ems(units);
        pdf.type0_font(font)
            .base_font(FONT_NAME)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(glyphs)
            .to_unicode(unicode);
        pdf.cid_font(glyphs)
            .subtype(CidFontType::Type2)
            .base_font(FONT_NAME)
            .system_info(ENCODING)
            .font_descriptor(descriptor)
            .cid_to_gid_map_predefined(Name(b"Identity"))
            .widths()
            .consecutive(
                0,
                (0..self.glyphs.num_gids()).map(|glyph| self.letters.get(&glyph).map_or(0.0, |one| 1000.0 * one.1)),
            );
        let bounds = FACE.global_bounding_box();
        let [left, bottom, right, top] = [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(thousandths);
        pdf.font_descriptor(descriptor)
            .name(FONT_NAME)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(thousandths(FACE.ascender()))
            .descent(thousandths(FACE.descender()))
            .cap_height(thousandths(FACE.capital_height().unwrap_or(FACE.ascender())))
            .stem_v(90.0)
            .font_file2(file);
        let subset = subsetter::subset(dejavu::sans::regular(), 0, &self.glyphs)?;
        pdf.stream(file, &subset).pair(Name(b"Length1"), subset.len() as i32);
        let mut map = UnicodeCmap::new(Name(b"Letters"), ENCODING);
        self.letters.iter().for_each(|(&glyph, &(letter, _))| map.pair(glyph, letter));
        pdf.cmap(unicode, &map.finish());
        Ok(())
    }
}

impl DrawingBackend for &mut PdfPage {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        self.pixels
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Drawn {
        self.paint_through([from, to], style, false)
    }

    fn draw_rect<S: BackendStyle>(&mut self, (x, y): BackendCoord, far: BackendCoord, style: &S, fill: bool) -> Drawn {
        self.paint(style, fill, |content| _ = content.rect(x as f32, y as f32, (far.0 - x) as f32, (far.1 - y) as f32))
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, path: I, style: &S) -> Drawn {
        self.paint_through(path, style, false)
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, corners: I, style: &S) -> Drawn {
        self.paint_through(corners, style, true)
    }

    fn draw_circle<S: BackendStyle>(&mut self, (x, y): BackendCoord, radius: u32, style: &S, fill: bool) -> Drawn {
        let (x, y, radius) = (x as f32, y as f32, radius as f32);
        self.paint(style, fill, |content| {
            content.move_to(x + radius, y);
            for (cos, sin) in [(radius, 0.0), (0.0, radius), (-radius, 0.0), (0.0, -radius)] {
                let turned = |along: f32, across: f32| (x + along * cos - across * sin, y + along * sin + across * cos);
                let [a, b, end] = [turned(1.0, CONTROL), turned(CONTROL, 1.0), turned(0.0, 1.0)];
                content.cubic_to(a.0, a.1, b.0, b.1, end.0, end.1);
            }
            content.close_path();
        })
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, (x, y): BackendCoord) -> Drawn {
        let (mut codes, mut width) = (Vec::new(), 0.0);
        for letter in text.chars() {
            let original = FACE.glyph_index(letter).unwrap_or_default();
            let advance = in_ems(FACE.glyph_hor_advance(original).unwrap_or(0));
            let glyph = self.glyphs.remap(original.0);
            self.letters.insert(glyph, (letter, advance));
            codes.extend(glyph.to_be_bytes());
            width += advance;
        }
        // In ems, from the anchor to the start of the baseline. The size and the heights are those of plotters' SVG.
        let along = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => -0.5 * width,
            HPos::Right => -width,
        };
        let down = match style.anchor().v_pos {
            VPos::Top => 0.76,
            VPos::Center => 0.33,
            VPos::Bottom => -0.27,
        };
        let size = style.size() as f32 / 1.24;
        let (cos, sin) = style.transform().transform(1, 0);
        let (cos, sin) = (cos as f32, sin as f32);
        let start = [x as f32 + size * (along * cos - down * sin), y as f32 + size * (along * sin + down * cos)];
        self.set_colour(style.color());
        self.content.begin_text().set_font(FONT, size).set_text_matrix([cos, sin, sin, -cos, start[0], start[1]]);
        self.content.show(Str(&codes)).end_text();
        Ok(())
    }
}
