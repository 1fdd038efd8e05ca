"""Commands that measure the product. They are not installed with it."""
