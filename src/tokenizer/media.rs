//! The providers' published rules for the token counts of images and PDFs.

use super::family::{CLAUDE_4_7, ModelFamily, ModelSize};
use crate::model::{Media, Tokens};

/// In pixels.
#[derive(Clone, Copy)]
struct ImageSize {
    long_edge: f64,
    short_edge: f64,
}

pub fn estimate_media_tokens(family: ModelFamily, media: &Media) -> Tokens {
    if media.mime == "application/pdf" {
        // Gemini counts a page as an image only. The others add its text, which is not recorded.
        let page_tokens = match family {
            ModelFamily::Gemini { version: (3.., _) } => 560,
            ModelFamily::Gemini { .. } => 258,
            _ => 2_250,
        };
        return Tokens::from(media.pages.unwrap_or(1).clamp(1, 100_000)) * page_tokens;
    }
    let [width, height] = [media.width, media.height].map(|pixels| f64::from(pixels.unwrap_or(1024).clamp(1, 100_000)));
    estimate_image_tokens(family, ImageSize { long_edge: width.max(height), short_edge: width.min(height) }).ceil()
        as Tokens
}

fn estimate_image_tokens(family: ModelFamily, size: ImageSize) -> f64 {
    use ModelFamily::{Claude, Gemini, Gpt, OSeries};
    use ModelSize::{Full, Mini, Nano};
    let count_small_patches = || count_openai_patches(size, 2_048.0, 1_536.0);
    match family {
        Claude { version, .. } if version >= CLAUDE_4_7 => count_claude_patches(size, 2_576.0, 4_784.0),
        Claude { .. } => count_claude_patches(size, 1_568.0, 1_568.0),
        Gpt { version: (4, 0), size: Mini } => 2_833.0 + 5_667.0 * count_openai_tiles(size),
        Gpt { version: (..=4, _), size: Full } => 85.0 + 170.0 * count_openai_tiles(size),
        Gpt { version: (..=4, _), size: Mini } => 1.62 * count_small_patches(),
        Gpt { version: (..=4, _), size: Nano } => 2.46 * count_small_patches(),
        Gpt { version: (5, ..=1), size: Full } => 70.0 + 140.0 * count_openai_tiles(size),
        Gpt { version: (5, ..=1), size: Mini } => 1.2 * count_small_patches(),
        Gpt { version: (5, ..=1), size: Nano } => 1.5 * count_small_patches(),
        Gpt { version: (5, ..=4), .. } => 1.2 * count_openai_patches(size, 2_048.0, 2_500.0),
        Gpt { .. } => 1.2 * count_openai_patches(size, 6_000.0, 10_000.0),
        OSeries { size: Full } => 75.0 + 150.0 * count_openai_tiles(size),
        OSeries { .. } => 1.72 * count_small_patches(),
        Gemini { version: (3.., _) } => 1_120.0,
        Gemini { .. } if size.long_edge <= 384.0 => 258.0,
        Gemini { .. } => 258.0 * size.count_cells((size.short_edge / 1.5).floor().clamp(256.0, 768.0)).min(16.0),
        _ => size.count_cells(32.0).min(1_536.0),
    }
}

impl ImageSize {
    /// Scales by `factor`, but never up.
    fn scale_down(self, factor: f64) -> ImageSize {
        let [long_edge, short_edge] =
            [self.long_edge, self.short_edge].map(|pixels| (pixels * factor.min(1.0)).round().max(1.0));
        ImageSize { long_edge, short_edge }
    }

    /// The number of squares of `cell_size` pixels that cover the image.
    fn count_cells(self, cell_size: f64) -> f64 {
        (self.long_edge / cell_size).ceil() * (self.short_edge / cell_size).ceil()
    }
}

/// Claude uses the largest size within both limits.
fn count_claude_patches(size: ImageSize, max_edge: f64, max_patch_count: f64) -> f64 {
    let long_edges = (1..=size.long_edge.min(max_edge) as u32).rev();
    let mut counts = long_edges.map(|edge| size.scale_down(f64::from(edge) / size.long_edge).count_cells(28.0));
    counts.find(|&count| count <= max_patch_count).unwrap_or(1.0)
}

/// Above `max_patch_count`, the image is scaled to that area, and then to a whole number of patches on one side.
fn count_openai_patches(size: ImageSize, max_edge: f64, max_patch_count: f64) -> f64 {
    let size = size.scale_down(max_edge / size.long_edge);
    if size.count_cells(32.0) <= max_patch_count {
        return size.count_cells(32.0);
    }
    let factor = (32.0 * 32.0 * max_patch_count / (size.long_edge * size.short_edge)).sqrt();
    let align_factor = |pixels: f64| (pixels * factor / 32.0).floor() * 32.0 / pixels;
    size.scale_down(align_factor(size.long_edge).min(align_factor(size.short_edge))).count_cells(32.0)
}

fn count_openai_tiles(size: ImageSize) -> f64 {
    size.scale_down((2_048.0 / size.long_edge).min(768.0 / size.short_edge)).count_cells(512.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn image_tokens_match_the_provider_formula() {
        for (id, (width, height), expected) in [
            ("claude-sonnet-4-5", (1000, 1000), 1_296),
            ("claude-opus-4-20250514", (1920, 1080), 1_560),
            ("claude-sonnet-4-6", (200, 8000), 112),
            ("anthropic/claude-opus-4.7", (1920, 1080), 2_691),
            ("claude-sonnet-5", (3840, 2160), 4_784),
            ("gpt-4o", (1024, 1024), 765),
            ("gpt-4.1", (2048, 4096), 1_105),
            ("gpt-5", (1000, 750), 630),
            ("gpt-5.1-codex", (1024, 1024), 630),
            ("gpt-4.1-mini", (1800, 2400), 2_353),
            ("gpt-5.4", (1024, 1024), 1_229),
            ("gpt-5.4", (2048, 2048), 3_000),
            ("gpt-5.5", (2048, 2048), 4_916),
            ("o3", (512, 512), 225),
            ("gemini-2.5-pro", (384, 300), 258),
            ("gemini-2.5-pro", (960, 540), 1_548),
            ("gemini-3-pro", (10, 10), 1_120),
            ("kimi-k2.5", (1000, 750), 768),
        ] {
            let media =
                Media { mime: "image/png".into(), width: Some(width), height: Some(height), ..Media::default() };
            assert_eq!(estimate_media_tokens(ModelFamily::from_id(id), &media), expected, "{id} at {width} x {height}");
        }
    }
}
