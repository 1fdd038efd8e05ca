"""The default model's accuracy beside padasip's and River's. docs/accuracy.md has the method."""
