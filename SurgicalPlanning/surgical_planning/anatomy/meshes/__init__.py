"""Surface files as triangle meshes."""
