"""The process model: a path from each input, with its own dead time, and a disturbance. See docs/process.md."""
