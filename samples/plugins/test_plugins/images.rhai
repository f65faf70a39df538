// Each public function is a test.

/// Whether an image is named by its digest, so that it cannot change.
fn pinned(image) {
    image.contains("@sha256:")
}
