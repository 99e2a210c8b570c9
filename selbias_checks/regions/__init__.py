"""Sets of rows: their shapes, their text, and the filters that count them."""
