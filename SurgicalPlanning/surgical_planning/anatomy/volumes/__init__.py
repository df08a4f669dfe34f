"""Image files as voxels on an exact grid."""
