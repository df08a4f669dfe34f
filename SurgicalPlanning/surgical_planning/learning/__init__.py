"""What the networks of segmentation and tool pose share: their training and their files."""
