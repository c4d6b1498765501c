"""The mitral annulus from long-axis cine MRI."""
