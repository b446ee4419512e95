"""Files to targets: images, catalogues, detection, cutouts and selection."""
