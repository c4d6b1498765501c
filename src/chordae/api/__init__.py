"""What `import chordae` offers. Each function mirrors the command of its name."""
