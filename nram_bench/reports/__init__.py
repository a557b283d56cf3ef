"""From analysed runs to tables (`tables/`), their text and plots (`render/`), and bundles."""
