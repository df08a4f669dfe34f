"""Structures as voxels or meshes, their files, and exact distances to them."""
