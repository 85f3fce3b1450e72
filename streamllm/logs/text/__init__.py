"""CSV, TSV and space-aligned text: `layout` works out its form, and `table` reads it."""
